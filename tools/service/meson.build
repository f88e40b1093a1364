service_sources += files('denylist.c', 'fields.c', 'service.c', 'shell.c', 'words.c')
