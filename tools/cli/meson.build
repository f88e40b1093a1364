cli_sources += files('arguments.c', 'console.c', 'signals.c', 'verbs.c')
