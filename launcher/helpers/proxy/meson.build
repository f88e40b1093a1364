# What the proxy decides, apart from how it moves bytes. Tests link these by themselves.
gate_sources = files('gate.c', 'http_body.c', 'http_head.c', 'upstream.c')

proxy_sources = gate_sources + files(
  'channel.c', 'dial.c', 'exchange.c', 'flow.c', 'main.c', 'resolver.c', 'session.c',
  'system_' + system + '.c',
)
programs += {'sbx-proxy': {'sources': proxy_sources, 'dependencies': [libevent, openssl]}}
