fs_sources += files(
  'bytecode.c', 'changes.c', 'chosen.c', 'conflicts.c', 'content.c', 'copies.c', 'delivery.c',
  'drop.c', 'edits.c', 'file_hunks.c', 'host_dir.c', 'host_update.c', 'host_update_prepare.c',
  'host_update_staging.c', 'host_update_times.c', 'ignore.c', 'ignored_output.c', 'journal.c',
  'journal_build.c', 'journal_build_directories.c', 'pairs.c', 'patch.c', 'renames.c', 'restore.c',
  'restore_run.c', 'restore_targets.c', 'safety.c', 'shown.c', 'sorted.c',
  'workspace_update.c',
)
