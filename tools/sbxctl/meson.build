cli_sources += files(
  'foreground.c', 'format.c', 'output.c', 'patch_display.c', 'patch_file.c', 'pick.c', 'piece.c',
  'piece_edit.c', 'question.c', 'report.c', 'review.c', 'run_end.c', 'session.c',
  'verbs/changes.c', 'verbs/commands.c', 'verbs/help.c', 'verbs/history.c', 'verbs/jobs.c',
  'verbs/sandboxes.c', 'verbs/system.c', 'verbs/table.c', 'verbs/workspace.c',
)
sbxctl_sources += files('verbs/main.c')
