fs_sources += files(
  'changes.c', 'conflicts.c', 'content.c', 'host_dir.c', 'host_update.c', 'host_update_prepare.c',
  'ignore.c', 'ignored_output.c',
  'journal.c', 'journal_build.c', 'journal_build_directories.c', 'patch.c',
  'restore.c', 'restore_targets.c', 'safety.c', 'sorted.c', 'workspace_update.c',
)
fs_sources += files('delivery.c', 'host_update_times.c')
fs_sources += files('edits.c', 'restore_run.c', 'shown.c')
fs_sources += files('bytecode.c', 'chosen.c', 'drop.c', 'file_hunks.c', 'pairs.c', 'renames.c')
