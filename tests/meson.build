subdir('unit')
subdir('fuzz')
subdir('bench')
subdir('faults')

# The integration tests build these hosts against an installed copy. Here they are for the linters.
static_library('hosts', '../examples/plugin_host.c', 'integration/library_host.c',
  'integration/probe.c',
  include_directories: includes,
  build_by_default: false,
)
