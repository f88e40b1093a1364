launcher_sources += files(
  'keeper.c', 'proxy.c', 'proxy_protocol.c', 'supervisor.c', 'sweeper.c',
)
