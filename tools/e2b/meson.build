# Tests link these, which need no running server.
e2b_parts = files('body.c', 'connect.c')
serve_sources += e2b_parts + files(
  'commands.c', 'expiry.c', 'files.c', 'follow.c', 'guard.c', 'helper.c', 'listing.c',
  'processes.c', 'record.c', 'routes.c', 'sandboxes.c', 'snapshots.c', 'templates.c', 'upload.c',
  'watch.c',
)
