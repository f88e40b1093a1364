launcher_sources += files(
  'apply.c', 'change_list.c', 'finish.c', 'pathspecs.c', 'restore.c',
  'status.c', 'undo.c', 'workspace_access.c',
)
launcher_sources += files('history.c', 'survey.c')
launcher_sources += files('diff.c', 'host_tools.c', 'selection.c')
launcher_sources += files('hidden_edits.c')
