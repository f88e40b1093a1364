if system == 'linux'
  # It is loaded before any sanitizer, and defines functions that fortifying would make inline.
  # Optimized, it jumps to malloc(), so LeakSanitizer can tell what the dynamic linker allocated.
  shared_module('fault-shim', 'shim.c',
    name_prefix: '',
    c_args: ['-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS'],
    override_options: ['b_sanitize=none', 'b_coverage=false', 'optimization=2'],
    dependencies: [dl, jansson.partial_dependency(compile_args: true)],
  )
  executable('folding-disk', 'folding_disk.c', dependencies: fuse)
endif
