service_sources += files(
  'denylist.c', 'ending.c', 'fields.c', 'run.c', 'service.c', 'shell.c', 'words.c',
)
