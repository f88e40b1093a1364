# What the proxy decides, apart from how it moves bytes. Tests link these by themselves.
router_sources = files(
  'http_body.c', 'http_head.c', 'redactor.c', 'router.c', 'swap.c', 'upstream.c',
)

proxy_sources = router_sources + files(
  'async_socket.c', 'authority.c', 'callers.c', 'connect.c', 'connection.c', 'copier.c', 'egress.c',
  'gateway.c', 'gateway_' + system + '.c', 'intercept.c', 'java_store.c', 'listener.c', 'main.c',
  'system_' + system + '.c',
)
if system == 'linux'
  proxy_sources += files('veth_linux.c')
endif
programs += {'sbx-proxy': {'sources': proxy_sources, 'dependencies': [libevent, openssl]}}
