unit_tests += {'spawner': {'sources': files('test_spawner.c')}}
unit_tests += {'capture': {'sources': files('test_capture.c')}}
if system == 'linux'
  unit_tests += {'confine': {
    'sources': files('test_confine.c', '../../../launcher/keeper/isolate_linux.c'),
    'dependencies': [dependency('libseccomp')],
  }}
  unit_tests += {'races': {
    'sources': files('test_races.c'),
    'dependencies': [declare_dependency(link_args: '-Wl,--wrap=openat64')],
  }}
endif
