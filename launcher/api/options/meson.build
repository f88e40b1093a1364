launcher_sources += files(
  'options.c',
)
