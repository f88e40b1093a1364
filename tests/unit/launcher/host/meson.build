unit_tests += {
  'git_repository': {'sources': files('git/test_repository.c', 'git/fixture.c')},
  'git_revision': {'sources': files('git/test_revision.c', 'git/fixture.c')},
}

if system == 'linux'
  unit_tests += {'confine': {
    'sources': files('confine/test_confine.c', '../../../../launcher/helpers/keeper/isolate_linux.c'),
    'dependencies': dependency('libseccomp'),
  }}
endif
