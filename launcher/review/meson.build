launcher_sources += files(
  'apply.c', 'record.c', 'recover.c', 'restore.c', 'status.c', 'undo.c', 'view.c',
)
