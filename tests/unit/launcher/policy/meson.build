unit_tests += {
  'policy_paths': {'sources': files('test_paths.c', 'resolving.c')},
  'policy_sources': {'sources': files('test_sources.c', 'resolving.c')},
  'policy_schemas': {
    'sources': files('test_schemas.c'),
    'dependencies': declare_dependency(compile_args: '-DSCHEMA_DIR="@0@"'.format(schema_dir)),
  },
}
