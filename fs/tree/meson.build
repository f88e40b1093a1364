fs_sources += files(
  'ancestor.c', 'base_access.c', 'candidates.c', 'catch_up.c', 'copy_moved.c', 'copy_up.c',
  'cursor.c', 'edit.c', 'edited_path.c', 'file.c', 'hold.c', 'listing.c', 'names.c', 'node.c', 'notice.c', 'number.c',
  'original.c', 'path_info.c', 'reads.c', 'recheck.c', 'rename.c', 'renumber.c', 'rules.c',
  'tree.c', 'watcher.c', 'xattrs.c',
)
