unit_tests += {
  'policy_paths': {'sources': files('test_paths.c', 'resolving.c')},
  'policy_sources': {'sources': files('test_sources.c', 'resolving.c')},
  'policy_stored': {'sources': files('test_stored.c', 'resolving.c')},
}
