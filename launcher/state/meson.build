launcher_sources += files(
  'activity.c', 'capture.c', 'catalog.c', 'containers.c', 'denials.c', 'detached.c', 'git_layout.c',
  'git_refs.c', 'guard.c', 'handle.c', 'host_mount.c', 'host_mount_' + system + '.c', 'ids.c',
  'job.c', 'ledger.c', 'spec.c', 'undo_record.c', 'workspace.c',
)
