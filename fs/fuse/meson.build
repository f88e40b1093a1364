fuse_sources += files('follower.c', 'mount_' + system + '.c', 'operations.c', 'server.c', 'worker.c')
