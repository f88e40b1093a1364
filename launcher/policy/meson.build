launcher_sources += files(
  'command.c',
  'config.c',
  'document.c',
  'draft.c',
  'environment.c',
  'grants.c',
  'host.c',
  'host_path.c',
  'http_syntax.c',
  'options.c',
  'place_base.c',
  'place_globs.c',
  'place_host_paths.c',
  'place_natives.c',
  'policy.c',
  'policy_json.c',
  'profiles.c',
  'resolve.c',
  'settle.c',
  'source.c',
)

schema_dir = meson.project_source_root() / 'docs/schemas'
install_data(schema_dir / 'config.schema.json', schema_dir / 'manifest.schema.json',
  install_dir: get_option('datadir') / 'sbx',
)
