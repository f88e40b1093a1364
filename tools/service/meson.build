service_sources += files('denylist.c', 'fields.c', 'service.c', 'shell.c', 'token_file.c', 'words.c')
