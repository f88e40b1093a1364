launcher_sources += files('attach.c', 'detach_key.c', 'program.c', 'relay.c')
