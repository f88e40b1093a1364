fuse_sources += files(
  'follower.c', 'operations.c', 'scout.c', 'server.c', 'worker.c',
  'mount_' + system + '.c', 'scout_' + system + '.c', 'thread_' + system + '.c',
)
