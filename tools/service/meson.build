service_sources += files('denylist.c', 'fields.c', 'run.c', 'service.c', 'shell.c', 'words.c')
