unit_tests += {
  'cli': {'sources': files('cli/test_cli.c'), 'dependencies': cli},
  'shell': {'sources': files('service/test_shell.c'), 'dependencies': service},
  'serve': {'sources': files('serve/test_serve.c') + http_parts, 'dependencies': [service, microhttpd]},
}
