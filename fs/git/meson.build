fs_sources += files(
  'attributes.c',
  'config_text.c',
  'convert.c',
  'credentials.c',
  'loader.c',
)

git_module_sources += files(
  'content.c',
  'index.c',
  'merge.c',
  'module.c',
  'patch.c',
  'revision.c',
  'snapshot.c',
)
