unit_tests += {
  'cli': {'sources': files('test_cli.c') + output_source, 'dependencies': cli},
  'shell': {'sources': files('test_shell.c'), 'dependencies': service},
  'serve': {'sources': files('test_serve.c') + serve_parts, 'dependencies': [service, libevent]},
}
