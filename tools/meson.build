microhttpd = dependency('libmicrohttpd', version: '>= 0.9.75')
ncurses = dependency('ncursesw')
pcre2 = dependency('libpcre2-8')
zlib = dependency('zlib')

cli_sources = []
sbxctl_sources = []
service_sources = []
serve_sources = []
mcp_sources = []
review_sources = []
foreach directory : [
  'cli', 'sbxctl', 'review', 'service', 'operations', 'http', 'files', 'e2b', 'serve', 'mcp',
]
  subdir(directory)
endforeach

# All of sbxctl but its main(). The two servers and the manual read its table of verbs.
cli = declare_dependency(
  link_with: static_library('sbx-cli', cli_sources, dependencies: core),
  dependencies: core,
)

# What the two servers share: the operations, the config's shell section, and the served sandbox.
service = declare_dependency(
  link_with: static_library('sbx-service', service_sources, dependencies: [cli, pcre2]),
  dependencies: [cli, pcre2],
)

programs += {
  'sbx-serve': {'sources': serve_sources, 'dependencies': [service, microhttpd, openssl, zlib]},
  'sbx-review': {'sources': review_sources, 'dependencies': [cli, ncurses]},
  'sbx-mcp': {'sources': mcp_sources, 'dependencies': service},
}

# It comes from running a program that is linked with the table, so a cross build has none.
if meson.can_run_host_binaries()
  custom_target('openapi.json',
    output: 'openapi.json',
    command: executable('sbx-openapi', openapi_tool_sources, dependencies: service),
    capture: true,
    install: true,
    install_dir: get_option('datadir') / 'sbx',
  )
endif

subdir('manual')
