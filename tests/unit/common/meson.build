unit_tests += {
  'text': {'sources': files('test_text.c')},
  'walk': {'sources': files('test_walk.c')},
}
