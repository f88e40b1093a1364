unit_tests += {
  'proxy_gate': {'sources': files('test_gate.c') + gate_sources, 'dependencies': [libevent, openssl]},
  'proxy_http': {'sources': files('test_http.c') + gate_sources, 'dependencies': [libevent, openssl]},
}
