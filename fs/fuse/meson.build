fuse_sources += files(
  'invalidate.c', 'operations.c', 'server.c', 'worker.c', 'prefetch_' + system + '.c',
  'system_' + system + '.c',
)
