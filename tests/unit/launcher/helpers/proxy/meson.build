unit_tests += {
  'proxy_router': {'sources': files('test_router.c') + gate_sources, 'dependencies': [libevent, openssl]},
  'proxy_http': {'sources': files('test_http.c') + gate_sources, 'dependencies': [libevent, openssl]},
}
