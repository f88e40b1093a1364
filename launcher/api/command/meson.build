launcher_sources += files(
  'child.c', 'find_program.c', 'git_index.c', 'git_prepare.c', 'injected.c',
  'jobs.c', 'launch.c', 'missing_paths.c', 'named_fds.c', 'own_terminal.c', 'plan.c',
  'result.c',
)
