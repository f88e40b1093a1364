unit_tests += {
  'rules': {'sources': files('test_rules.c')},
  'tree': {'sources': files('test_tree.c')},
}
