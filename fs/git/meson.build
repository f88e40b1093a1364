fs_sources += files('attributes.c', 'config_text.c', 'convert.c', 'credentials.c', 'loader.c')
fs_sources += files('index_entries.c')

git_module_sources += files(
  'compare.c', 'digest.c', 'hunks.c', 'index.c', 'lines.c',
  'module.c', 'revision.c', 'signature.c', 'snapshot.c', 'snapshot_file.c',
)
