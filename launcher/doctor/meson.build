launcher_sources += files('check.c', 'doctor.c', 'system_' + system + '.c')
if system == 'linux'
  probe_sources += files('probe_linux.c')
endif
