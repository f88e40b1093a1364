service_sources += files(
  'cancellation.c', 'denylist.c', 'fields.c', 'service.c', 'shell.c', 'words.c',
)
