launcher_sources += files('host_mount.c', 'host_mount_' + system + '.c', 'link.c', 'start.c')
keeper_sources += files('clients.c', 'isolate_' + system + '.c', 'main.c')
