launcher_sources += files(
  'host_secrets.c', 'keeper.c', 'mounter.c',
  'process.c', 'process_' + system + '.c', 'proxy.c', 'proxy_protocol.c',
  'proxy_start.c', 'resolver.c', 'supervisor.c', 'sweeper.c',
)
launcher_sources += files('session.c')
