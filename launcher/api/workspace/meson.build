launcher_sources += files(
  'attach.c', 'callers.c', 'exclusive.c', 'files.c', 'list_files.c', 'mount.c', 'writer.c',
)

as_macos_sources += files('attach.c')
