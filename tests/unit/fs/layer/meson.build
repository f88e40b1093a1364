unit_tests += {
  'directory_cursor': {'sources': files('test_directory_cursor.c')},
  'upper': {'sources': files('test_upper.c')},
}
