files_sources = files('entry.c', 'main.c', 'system_' + system + '.c', 'write.c')
foreach name : ['buffer', 'error', 'file', 'path', 'platform_' + system, 'strv', 'subtree', 'text']
  files_sources += files('../../common' / name + '.c')
endforeach
