store_sources += files('database.c', 'rows.c')
