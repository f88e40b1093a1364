common_sources += files(
  'buffer.c', 'error.c', 'file.c', 'frame.c', 'json.c', 'lock.c', 'message.c', 'numbers.c', 'path.c',
  'platform_' + system + '.c', 'spawn.c', 'strv.c', 'subtree.c', 'text.c', 'units.c', 'walk.c',
)
common_sources += files('glob.c', 'pathspec.c', 'wildcard.c')
if system == 'linux'
  common_sources += files('cure_linux.c')
endif
