keeper_sources = files(
  'clients.c', 'isolate_' + system + '.c', 'main.c',
)
if system == 'linux'
  keeper_sources += files('table_linux.c')
endif
programs += {'sbx-keeper': {'sources': keeper_sources + fuse_sources, 'dependencies': fuse}}
