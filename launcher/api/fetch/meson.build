launcher_sources += files(
  'audit.c', 'bundle.c', 'fetch.c', 'quarantine.c',
)
