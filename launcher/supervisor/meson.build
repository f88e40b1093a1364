supervisor_sources += files(
  'hints.c', 'main.c', 'order.c', 'relay.c', 'runner.c', 'streams.c', 'terminal.c', 'watch.c',
  'limiter.c', 'abort_' + system + '.c', 'relay_' + system + '.c', 'runner_' + system + '.c',
)
if system == 'linux'
  supervisor_sources += files('mount_api_linux.c', 'root_linux.c', 'superuser_linux.c')
endif
