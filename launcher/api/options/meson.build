launcher_sources += files(
  'command.c', 'options.c',
)
