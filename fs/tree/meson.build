fs_sources += files(
  'ancestor.c', 'base_access.c', 'between.c', 'candidates.c', 'catch_up.c', 'copy_moved.c',
  'copy_up.c', 'cursor.c', 'delivery.c', 'edit.c', 'edited_path.c', 'file.c', 'history.c', 'hold.c',
  'listing.c', 'names.c', 'node.c', 'node_stack.c', 'notice.c', 'number.c', 'original.c',
  'path_info.c', 'reads.c', 'recheck.c', 'rejoin.c', 'rename.c', 'renumber.c', 'rollback.c',
  'rollback_list.c', 'rules.c', 'thinning.c', 'tree.c', 'watcher.c', 'xattrs.c',
)
