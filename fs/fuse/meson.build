fuse_sources += files(
  'follower.c', 'operations.c', 'server.c', 'worker.c', 'system_' + system + '.c',
  'prefetch_' + system + '.c',
)
