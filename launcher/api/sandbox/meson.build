launcher_sources += files(
  'agent.c', 'allow.c', 'create.c', 'destroy_all.c', 'homes.c', 'notes.c', 'open.c',
  'processes_' + system + '.c', 'query.c', 'recover.c', 'remove.c', 'served.c', 'sweep.c',
  'sweep_trash.c', 'withheld.c',
)
