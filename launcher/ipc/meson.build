launcher_sources += files(
  'keeper.c', 'mounter.c',
  'process.c', 'process_' + system + '.c', 'proxy.c', 'proxy_protocol.c',
  'resolver.c', 'supervisor.c', 'sweeper.c',
)
