programs += {'sbx-mounter': {
  'sources': files('forward.c', 'main.c', 'system_' + system + '.c'),
  'dependencies': fuse,
}}
