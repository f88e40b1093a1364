launcher_sources += files(
  'keeper.c', 'proxy_egress.c', 'proxy_ports.c', 'proxy_protocol.c', 'supervisor.c', 'sweeper.c',
)
