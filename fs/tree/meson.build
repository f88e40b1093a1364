fs_sources += files(
  'candidates.c', 'detach.c', 'edit.c', 'file.c', 'follow.c', 'listing.c',
  'names.c', 'node.c', 'original.c', 'place.c', 'promote.c', 'recheck.c', 'rename.c',
  'renumber.c', 'rules.c', 'source.c', 'tree.c',
)
