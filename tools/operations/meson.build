service_sources += files('changes.c', 'commands.c', 'files.c', 'operation.c', 'sandboxes.c',
  'search.c')
service_sources += files('hunks.c')
