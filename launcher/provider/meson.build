launcher_sources += files('boundary.c')
