unit_tests += {
  'proxy_router': {'sources': files('test_router.c') + router_sources, 'dependencies': [libevent, openssl]},
  'proxy_http': {'sources': files('test_http.c') + router_sources, 'dependencies': [libevent, openssl]},
  'proxy_redactor': {'sources': files('test_redactor.c') + router_sources, 'dependencies': [libevent, openssl]},
}
