init_sources += files('command.c', 'confine_' + system + '.c', 'main.c', 'watch.c')
if system == 'linux'
  init_sources += files('table_linux.c')
else
  init_sources += files('../../../common/poll_darwin.c')
endif
foreach name : ['buffer', 'error', 'file', 'frame', 'path', 'platform_' + system, 'strv', 'text']
  init_sources += files('../../../common' / name + '.c')
endforeach
