cli_sources += files('arguments.c', 'console.c', 'synopsis.c', 'terminal.c', 'verbs.c')
