unit_tests += {
  'lifetime': {'sources': files('test_lifetime.c')},
}
