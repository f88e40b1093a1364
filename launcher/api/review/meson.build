launcher_sources += files(
  'apply.c', 'base_move.c', 'change_list.c', 'recover.c', 'restore.c', 'status.c', 'undo.c',
  'view.c',
)
