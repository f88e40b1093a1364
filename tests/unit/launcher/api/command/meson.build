unit_tests += {
  'spawner': {'sources': files('test_spawner.c')},
}
