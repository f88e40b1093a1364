# What the proxy decides, apart from how it moves bytes. Tests link these by themselves.
router_sources = files(
  'router.c', 'http_body.c', 'http_head.c', 'redactor.c', 'swap.c', 'upstream.c',
)

proxy_sources = router_sources + files(
  'async_socket.c', 'callers.c', 'connect.c', 'connection.c', 'copier.c', 'egress.c', 'gateway.c',
  'gateway_' + system + '.c', 'listener.c', 'main.c', 'system_' + system + '.c',
)
proxy_sources += files('authority.c', 'intercept.c', 'java_store.c')
if system == 'linux'
  proxy_sources += files('veth_linux.c')
endif
programs += {'sbx-proxy': {'sources': proxy_sources, 'dependencies': [libevent, openssl]}}
