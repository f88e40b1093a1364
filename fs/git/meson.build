fs_sources += files('config_text.c', 'credentials.c', 'loader.c')
