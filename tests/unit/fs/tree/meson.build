unit_tests += {
  'checkpoints': {'sources': files('test_checkpoints.c')},
  'rules': {'sources': files('test_rules.c')},
  'tree': {'sources': files('test_tree.c')},
}
