fs_sources += files(
  'candidates.c', 'dot_git.c', 'edit.c', 'file.c', 'follow.c', 'listing.c', 'names.c', 'node.c',
  'original.c', 'place.c', 'promote.c', 'rename.c', 'rules.c', 'source.c', 'tree.c',
)
