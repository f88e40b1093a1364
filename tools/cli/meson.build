cli_sources += files('arguments.c', 'console.c', 'ignored.c', 'signals.c', 'verbs.c')
