launcher_sources += files('status.c', 'view.c')
