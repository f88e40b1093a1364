launcher_sources += files(
  'change_policy.c', 'create.c', 'homes.c', 'open.c', 'processes_' + system + '.c', 'query.c',
  'destroy_all.c', 'notes.c', 'recover.c', 'remove.c', 'sweep.c', 'sweep_trash.c',
)
launcher_sources += files('agent.c', 'allow.c')
