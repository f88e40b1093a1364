# Every fuzz_NAME.c here is a target. This names what one needs besides the core.
fuzz_extras = {
  'fuzz_connect': {'sources': e2b_parts, 'dependencies': [microhttpd, openssl, zlib]},
  'fuzz_http_request': {'sources': http_parts, 'dependencies': [service, microhttpd]},
  'fuzz_mcp_message': {'sources': mcp_parts, 'dependencies': service},
  'fuzz_page': {'sources': review_parts},
  'fuzz_proxy': {'sources': router_sources, 'dependencies': [libevent, openssl]},
  'fuzz_screen': {'sources': screen_sources, 'dependencies': libvterm},
  'fuzz_tool_format': {'sources': formats_module_sources, 'dependencies': [expat, libyaml]},
  'fuzz_upload': {'sources': e2b_parts, 'dependencies': [microhttpd, openssl, zlib]},
  'fuzz_words': {'dependencies': service},
}

names = run_command('find', meson.current_source_dir(), '-name', 'fuzz_*.c', check: true)
foreach path : names.stdout().strip().split('\n')
  if path == ''
    continue
  endif
  name = fs.stem(path)
  extras = fuzz_extras.get(name, {})
  # Without libFuzzer a target is only compiled, on demand, for the linters.
  build_target(name, fs.name(path), extras.get('sources', []),
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    dependencies: [core, extras.get('dependencies', [])],
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [],
    build_by_default: get_option('fuzz'),
  )
endforeach
