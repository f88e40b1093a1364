launcher_sources += files(
  'files.c', 'halt.c', 'keeper_start.c', 'mount.c', 'mounted.c', 'writes.c',
)

as_macos_sources += files('keeper_start.c')
