fs_sources += files(
  'base_directory.c', 'base_empty.c', 'blob.c', 'content.c', 'directory_cursor.c', 'exact_names.c',
  'images.c', 'index.c', 'log.c', 'record.c', 'rewind.c', 'rewrite.c', 'steps.c', 'table.c',
  'upper.c', 'watch_' + system + '.c', 'xattrs.c', 'xattrs_' + system + '.c',
)
