launcher_sources += files(
  'apply.c', 'base_move.c', 'recover.c', 'restore.c', 'status.c', 'undo.c', 'undo_record.c', 'view.c',
)
