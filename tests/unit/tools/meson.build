unit_tests += {
  'shell': {'sources': files('test_shell.c'), 'dependencies': service},
  'serve': {'sources': files('test_serve.c') + serve_parts, 'dependencies': [service, libevent]},
}
