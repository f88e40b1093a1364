launcher_sources += files('apply.c', 'record.c', 'recover.c', 'status.c', 'undo.c', 'view.c')
