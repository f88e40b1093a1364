fuse_sources += files(
  'catch_up.c', 'edit.c', 'invalidate.c', 'operations.c', 'server.c', 'steps.c', 'worker.c', 'prefetch_' + system + '.c',
  'replay_' + system + '.c', 'system_' + system + '.c', 'xattrs.c',
)
fs_sources += files('request.c')
