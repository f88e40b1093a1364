unit_tests += {
  'store': {'sources': files('test_store.c')},
}
