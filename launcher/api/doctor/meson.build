launcher_sources += files(
  'check.c', 'doctor.c', 'system_' + system + '.c',
)
