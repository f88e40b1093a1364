executable('bench-timer', 'timer.c',
  include_directories: includes,
  build_by_default: false,
)
