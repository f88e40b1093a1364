unit_tests += {
  'git_config': {'sources': files('test_config.c')},
  'git_patch': {'sources': files('test_patch.c')},
  'git_repository': {'sources': files('test_repository.c', 'fixture.c')},
  'git_revision': {'sources': files('test_revision.c', 'fixture.c')},
}
