launcher_sources += files('check.c', 'doctor.c', 'system_' + system + '.c')
if system == 'linux'
  launcher_sources += files('cure_linux.c')
  probe_sources += files('probe_linux.c')
endif
