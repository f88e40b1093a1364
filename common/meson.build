common_sources += files(
  'address.c', 'buffer.c', 'document.c', 'dot_git.c', 'endpoint.c', 'error.c', 'file.c', 'frame.c',
  'glob.c', 'http_syntax.c', 'json.c', 'lock.c', 'message.c', 'name.c', 'numbers.c', 'path.c',
  'pathspec.c', 'platform_' + system + '.c', 'spawn.c', 'strv.c', 'subtree.c', 'text.c', 'units.c',
  'walk.c', 'wildcard.c',
)
if system == 'linux'
  common_sources += files('cure_linux.c')
else
  common_sources += files('poll_darwin.c')
endif

# Part of the C library on Linux.
iconv = system == 'darwin' ? cc.find_library('iconv') : []

common_sources += files(
  'escape.c', 'secret_names.c', 'terminal_modes.c', 'tool_secrets.c', 'url_secrets.c',
)
