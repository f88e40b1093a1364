service_sources += files(
  'child.c', 'denylist.c', 'fields.c', 'service.c', 'shell.c', 'token_file.c', 'words.c',
)
