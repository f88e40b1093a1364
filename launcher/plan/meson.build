launcher_sources += files(
  'mounts.c',
  'git/index.c', 'git/own_dir.c', 'git/preferences.c', 'git/real_dir.c', 'git/sandbox_git.c',
  'provider/bwrap.c', 'provider/container.c', 'provider/identity.c', 'provider/none.c',
  'provider/provider.c', 'provider/seatbelt.c', 'provider/show.c', 'provider/toolchains.c',
  'provider/view.c',
)
as_macos_sources += files('provider/provider.c')
