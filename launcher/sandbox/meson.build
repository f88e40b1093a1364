launcher_sources += files(
  'activity.c',
  'catalog.c',
  'create.c',
  'denials.c',
  'guard.c',
  'handle.c',
  'job.c',
  'names.c',
  'remove.c',
  'spec.c',
  'state.c',
  'sweep.c',
  'sweep_start.c',
)
sweeper_sources += files('sweeper_main.c')
