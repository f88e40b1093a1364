fs_sources += files(
  'attributes.c', 'config_text.c', 'convert.c', 'credentials.c', 'index_entries.c', 'loader.c',
)

git_module_sources += files(
  'compare.c', 'digest.c', 'hunks.c', 'index.c', 'lines.c', 'merge.c', 'module.c', 'revision.c',
  'signature.c', 'snapshot.c', 'snapshot_file.c',
)
