cli_sources += files(
  'arguments.c', 'console.c', 'signals.c', 'synopsis.c', 'terminal.c', 'verbs.c',
)
