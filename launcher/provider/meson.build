launcher_sources += files(
  'boundary.c', 'bwrap.c', 'container.c', 'engine.c', 'environment.c', 'find_program.c', 'identity.c', 'masks.c', 'mounts.c',
  'none.c', 'preview.c', 'provider.c', 'seatbelt.c', 'show.c', 'sockets_' + system + '.c', 'toolchains.c', 'view.c',
)
