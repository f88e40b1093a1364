unit_tests += {
  'net_gate': {'sources': files('test_gate.c') + gate_sources, 'dependencies': [libevent, openssl]},
  'net_http': {'sources': files('test_http.c') + gate_sources, 'dependencies': [libevent, openssl]},
}
