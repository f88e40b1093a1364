launcher_sources += files(
  'create.c', 'describe.c', 'homes.c', 'open.c', 'processes_' + system + '.c', 'remove.c',
  'report.c', 'sweep.c',
)
