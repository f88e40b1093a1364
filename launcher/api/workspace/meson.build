launcher_sources += files('attach.c', 'callers.c', 'exclusive.c', 'files.c', 'list_files.c', 'mount.c')

as_macos_sources += files('attach.c')
launcher_sources += files('writer.c')
