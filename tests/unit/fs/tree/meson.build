unit_tests += {
  'checkpoints': {'sources': files('test_checkpoints.c')},
  'rules': {'sources': files('test_rules.c')},
  'tree': {'sources': files('test_tree.c')},
}
if system == 'linux'
  unit_tests += {'depth': {
    'sources': files('test_depth.c'),
    'dependencies': declare_dependency(link_args: '-Wl,--wrap=table_find'),
  }}
endif
