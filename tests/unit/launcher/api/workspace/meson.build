if system == 'linux'
  unit_tests += {'races': {
    'sources': files('test_races.c'),
    'dependencies': declare_dependency(link_args: '-Wl,--wrap=openat64'),
  }}
endif
