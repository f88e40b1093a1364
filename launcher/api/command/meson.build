launcher_sources += files(
  'child.c', 'detach.c', 'find_program.c', 'injected.c', 'jobs.c', 'launch.c', 'plan.c', 'result.c',
)

as_macos_sources += files('launch.c')
