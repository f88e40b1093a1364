launcher_sources += files('boundary.c')
launcher_sources += files('find_program.c')
