launcher_sources += files('address.c', 'egress.c', 'orders.c', 'ports.c')

# What the proxy decides, apart from how it moves bytes. Tests link these by themselves.
gate_sources = files('gate.c', 'http_body.c', 'http_head.c', 'upstream.c')

proxy_sources += gate_sources + files(
  'channel.c',
  'dial.c',
  'exchange.c',
  'flow.c',
  'proxy_main.c',
  'resolver.c',
  'session.c',
  'system_' + system + '.c',
)
