# The tables of options and config keys, and what their rows refer to.
table_sources = files(
  'agent_form.c', 'config_keys.c', 'environment.c', 'fields.c', 'grants.c', 'options.c', 'policy.c',
  'secrets.c', 'source.c', 'values.c',
)
launcher_sources += table_sources + files(
  'agent.c', 'agent_settings.c', 'base.c', 'boundary.c', 'command.c', 'config.c', 'consistency.c',
  'engine.c', 'globs.c', 'host_paths.c', 'natives.c', 'profiles.c', 'project_secrets.c',
  'registries.c', 'registry_address.c', 'resolve.c', 'settings_filter.c', 'settings_merge.c',
  'tool_format.c', 'tool_format_json.c', 'tool_format_lines.c', 'tool_format_toml.c',
)
formats_module_sources = files('tool_format_module.c')

# The schemas come from running a program that is linked with the tables, so a cross build has none.
if not meson.can_run_host_binaries()
  subdir_done()
endif
schema_tool = executable('sbx-schema', 'schema.c', table_sources, common_sources,
  include_directories: includes,
  dependencies: [jansson, dl, iconv],
)
foreach kind : ['config', 'manifest']
  custom_target(kind + '.schema.json',
    output: kind + '.schema.json',
    command: [schema_tool, kind],
    capture: true,
    install: true,
    install_dir: get_option('datadir') / 'sbx',
  )
endforeach
