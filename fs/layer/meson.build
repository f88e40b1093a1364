fs_sources += files(
  'base_directory.c', 'base_empty.c', 'blob.c', 'content.c', 'index.c', 'log.c', 'record.c',
  'rewrite.c', 'spelling.c', 'table.c', 'upper.c', 'watch_' + system + '.c',
)
