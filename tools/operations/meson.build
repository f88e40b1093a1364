service_sources += files(
  'changes.c', 'commands.c', 'files.c', 'hunks.c', 'jobs.c', 'operation.c', 'sandboxes.c',
  'search.c',
)
