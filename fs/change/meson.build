fs_sources += files(
  'bytecode.c', 'changes.c', 'conflicts.c', 'content.c', 'hazards.c', 'host.c', 'ignore.c',
  'journal.c', 'patch.c', 'plan.c', 'plan_directories.c', 'restore.c',
  'restore_targets.c', 'settle.c', 'sorted.c', 'transfer.c', 'transfer_survey.c',
)
