fs_sources += files(
  'base_access.c', 'candidates.c', 'copy_moved.c', 'copy_up.c', 'edit.c', 'file.c', 'hold.c',
  'listing.c', 'number.c',
  'names.c', 'node.c', 'original.c', 'path_info.c', 'recheck.c', 'rename.c', 'renumber.c',
  'rules.c', 'tree.c', 'watcher.c',
)
