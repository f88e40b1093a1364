launcher_sources += files(
  'discover.c',
  'files.c',
  'host.c',
  'objects.c',
  'query.c',
  'repository.c',
  'settings.c',
)
