fuse_sources += files(
  'catch_up.c', 'edit.c', 'invalidate.c', 'operations.c', 'server.c', 'steps.c', 'worker.c', 'prefetch_' + system + '.c',
  'replay_' + system + '.c', 'system_' + system + '.c', 'xattrs.c',
)
if system == 'linux'
  fuse_sources += files('fetch_linux.c')
endif
fs_sources += files('request.c', 'trace.c')
