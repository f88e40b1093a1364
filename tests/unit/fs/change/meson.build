unit_tests += {
  'copies': {'sources': files('test_copies.c')},
  'drop': {'sources': files('test_drop.c')},
  'journal': {'sources': files('test_journal.c')},
}
