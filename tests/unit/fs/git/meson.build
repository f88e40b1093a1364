unit_tests += {
  'git_config': {'sources': files('test_config.c')},
  'git_patch': {'sources': files('test_patch.c')},
}
