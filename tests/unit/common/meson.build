unit_tests += {
  'endpoint': {'sources': files('test_endpoint.c')},
  'glob': {'sources': files('test_glob.c')},
  'text': {'sources': files('test_text.c')},
  'walk': {'sources': files('test_walk.c')},
}
