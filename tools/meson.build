libevent_pthreads = dependency('libevent_pthreads')
pcre2 = dependency('libpcre2-8')

cli_sources = []
sbxctl_sources = []
service_sources = []
serve_sources = []
mcp_sources = []
foreach directory : ['cli', 'sbxctl', 'service', 'serve', 'mcp']
  subdir(directory)
endforeach

# All of sbxctl but its main(). The two servers and the manual read its table of verbs.
cli = declare_dependency(
  link_with: static_library('sbx-cli', cli_sources, dependencies: core),
  dependencies: core,
)

# What the two servers share: the config's shell section, and the sandbox that they serve.
service = declare_dependency(
  link_with: static_library('sbx-service', service_sources, dependencies: [cli, pcre2]),
  dependencies: [cli, pcre2],
)

programs += {
  'sbx-serve': {'sources': serve_sources, 'dependencies': [service, libevent, libevent_pthreads]},
  'sbx-mcp': {'sources': mcp_sources, 'dependencies': service},
}

subdir('manual')
