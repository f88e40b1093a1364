launcher_sources += files('audit.c', 'branch.c', 'bundle.c', 'fetch.c', 'quarantine.c')
