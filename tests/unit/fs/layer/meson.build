unit_tests += {
  'upper': {'sources': files('test_upper.c')},
}
