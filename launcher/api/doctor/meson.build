launcher_sources += files('doctor.c', 'system_' + system + '.c')
