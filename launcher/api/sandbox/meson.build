launcher_sources += files(
  'create.c', 'homes.c', 'open.c', 'processes_' + system + '.c', 'query.c', 'remove.c', 'sweep.c',
)
