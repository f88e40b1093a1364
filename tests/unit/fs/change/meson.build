unit_tests += {
  'journal': {'sources': files('test_journal.c')},
}
