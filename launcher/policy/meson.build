launcher_sources += files(
  'boundary.c', 'command.c', 'config.c', 'draft.c', 'engine.c', 'environment.c', 'grants.c',
  'options.c', 'place_base.c', 'place_globs.c', 'place_host_paths.c', 'place_natives.c', 'policy.c',
  'policy_json.c', 'profiles.c', 'resolve.c', 'settle.c', 'source.c',
)

schema_dir = meson.project_source_root() / 'docs/schemas'
install_data(schema_dir / 'config.schema.json', schema_dir / 'manifest.schema.json',
  install_dir: get_option('datadir') / 'sbx',
)
