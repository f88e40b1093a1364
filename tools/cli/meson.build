cli_sources += files('arguments.c', 'console.c', 'terminal.c', 'verbs.c')
