if system == 'linux'
  # It is loaded before any sanitizer, and defines functions that fortifying would make inline.
  shared_module('fault-shim', 'shim.c',
    name_prefix: '',
    c_args: ['-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS'],
    override_options: ['b_sanitize=none', 'b_coverage=false'],
    dependencies: [dl, jansson.partial_dependency(compile_args: true)],
  )
  executable('folding-disk', 'folding_disk.c', dependencies: fuse)
endif
