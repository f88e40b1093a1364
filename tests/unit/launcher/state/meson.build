unit_tests += {
  'capture': {'sources': files('test_capture.c')},
  'denials': {'sources': files('test_denials.c')},
}
