keeper_sources = files(
  'clients.c', 'isolate_' + system + '.c', 'main.c',
)
programs += {'sbx-keeper': {'sources': keeper_sources + fuse_sources, 'dependencies': fuse}}
