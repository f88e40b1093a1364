unit_tests += {
  'trace': {'sources': files('test_trace.c')},
}
