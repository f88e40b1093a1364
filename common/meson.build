common_sources += files(
  'address.c', 'buffer.c', 'document.c', 'dot_git.c', 'endpoint.c', 'error.c', 'escape.c', 'file.c',
  'frame.c', 'glob.c', 'http_syntax.c', 'json.c', 'lock.c', 'message.c', 'name.c', 'numbers.c',
  'path.c', 'pathspec.c', 'platform_' + system + '.c', 'secret_names.c', 'spawn.c', 'strv.c',
  'subtree.c', 'terminal_modes.c', 'text.c', 'tool_secrets.c', 'units.c', 'url_secrets.c', 'walk.c',
  'wildcard.c', system == 'linux' ? 'cure_linux.c' : 'poll_darwin.c',
)

# Part of the C library on Linux.
iconv = system == 'darwin' ? cc.find_library('iconv') : []
