service_sources += files(
  'child.c', 'denylist.c', 'fields.c', 'pattern.c', 'service.c', 'shell.c', 'token_file.c',
  'words.c',
)
