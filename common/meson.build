common_sources += files('error.c')
