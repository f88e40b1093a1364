launcher_sources += files(
  'launch.c', 'mounts.c',
  'git/git_mounts.c', 'git/preferences.c', 'git/real_dir.c', 'git/shown_index.c',
  'provider/agent.c',
  'provider/bwrap.c', 'provider/container.c', 'provider/identity.c', 'provider/machine.c',
  'provider/certificates.c', 'provider/names.c', 'provider/trust.c',
  'provider/provider.c', 'provider/root.c', 'provider/seatbelt.c', 'provider/show.c',
  'provider/gpu.c', 'provider/ssh_includes.c', 'provider/toolchains.c',
  'provider/version_managers.c',
  'provider/caches.c', 'provider/overlays.c',
)
as_macos_sources += files('launch.c', 'provider/provider.c')
launcher_sources += files('provider/authority_settings.c')
