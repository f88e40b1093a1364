# What lets a sanitizer or gcov work in programs that confine themselves. The linker puts it between
# the product and the C library, so the product has no code for it, and no other build has any of it.
# It opens holes in the helpers' confinement: never install such a build.
sanitized = get_option('b_sanitize') != 'none'
if system != 'linux' or sanitized == get_option('b_coverage')
  error('-Dinstruments needs Linux, and either -Db_sanitize or -Db_coverage')
endif

instrument_sources = files('confinement.c')
if sanitized
  instrument_output = meson.project_build_root() / 'findings'
  run_command('mkdir', '-p', '-m', '777', instrument_output, check: true)
  instrument_sources += files('sanitizer.c', 'sanitizer_options.c')
  # The runtime has the other names of sanitizer_options.c, so those would not bring it in.
  instrument_link_args += ['-Wl,--require-defined=redirect_ubsan']
  wrapped = ['_exit', 'clone', 'fork', 'pthread_sigmask', 'syscall']
else
  instrument_output = meson.project_build_root()
  instrument_sources += files('coverage.c')
  # One list of counters for a program and its module.
  instrument_link_args += ['-Wl,--export-dynamic-symbol=__gcov_master']
  wrapped = ['_exit', 'open', 'posix_spawn', 'syscall']
endif

foreach name : wrapped
  instrument_link_args += '-Wl,--wrap=@0@,--undefined=__wrap_@0@'.format(name)
endforeach
add_project_arguments('-DINSTRUMENT_OUTPUT="@0@"'.format(instrument_output), language: 'c')
