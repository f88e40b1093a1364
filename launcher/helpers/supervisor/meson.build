supervisor_sources = files(
  'abort_' + system + '.c', 'hints.c', 'limiter.c', 'main.c', 'relay.c',
  'relay_' + system + '.c', 'runner.c', 'runner_' + system + '.c', 'streams.c', 'terminal.c',
  'watch.c',
)
if system == 'linux'
  supervisor_sources += files(
    'gate_linux.c', 'meter_linux.c', 'mount_api_linux.c', 'root_linux.c', 'superuser_linux.c',
  )
else
  supervisor_sources += files('limits_darwin.c')
endif
programs += {'sbx-supervisor': {'sources': supervisor_sources}}
