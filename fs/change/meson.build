fs_sources += files(
  'changes.c', 'conflicts.c', 'content.c', 'hazards.c', 'ignore.c', 'journal.c', 'list.c',
  'patch.c', 'plan.c', 'plan_directories.c', 'settle.c', 'sorted.c', 'transfer.c',
)
