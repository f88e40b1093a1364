launcher_sources += files(
  'egress.c', 'keeper.c', 'ports.c', 'proxy.c', 'supervisor.c', 'sweeper.c',
)
