subdir('unit')
subdir('fuzz')
subdir('bench')
subdir('faults')

# The integration tests build the hosts against an installed copy, and only some builds have the
# instruments. Here they are for the linters.
static_library('hosts', '../examples/plugin_host.c', 'integration/library_host.c',
  'integration/review_host.c',
  'integration/probe.c',
  'instruments/confinement.c', 'instruments/coverage.c', 'instruments/sanitizer.c',
  'instruments/sanitizer_options.c',
  include_directories: includes,
  build_by_default: false,
)
