supervisor_sources = files(
  'hints.c', 'limiter.c', 'main.c', 'mount_points.c', 'platform_' + system + '.c', 'relay.c',
  'runner.c', 'streams.c', 'stuck.c', 'terminal.c', 'watch.c',
)
supervisor_sources += files('linger.c', 'refusals.c')
if system == 'linux'
  supervisor_sources += files('meter_linux.c', 'mount_linux.c', 'root_linux.c', 'seccomp_linux.c')
  supervisor_sources += files('cover_caches_linux.c', 'overlay_copies_linux.c', 'overlay_linux.c')
endif
programs += {'sbx-supervisor': {'sources': supervisor_sources}}
