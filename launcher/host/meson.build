launcher_sources += files(
  'cgroup_' + system + '.c', 'environment.c', 'git/discover.c', 'git/files.c', 'git/objects.c',
  'git/query.c', 'git/repository.c', 'git/run.c', 'git/settings.c', 'mask_table.c', 'masks.c',
  'mise_config.c', 'path.c', 'sockets_' + system + '.c', 'unmount_' + system + '.c',
)
launcher_sources += files('cache_table.c', 'mount_table_' + system + '.c')
launcher_sources += files('process_tree.c')
init_sources += files('process_tree.c')

if system == 'linux'
  filter_rules = executable('filter-rules', 'confine/filter_rules.c',
    include_directories: includes,
    dependencies: dependency('libseccomp', version: '>= 2.5.3'),
  )
  filter_programs = custom_target(output: 'filter_programs.c', command: filter_rules, capture: true)

  confine_sources = files('confine/filter.c', 'confine/id_map.c', 'confine/landlock.c')
  confine_sources += [files('confine/owner_rules.c'), filter_programs]
  launcher_sources += [confine_sources, files('user_manager_linux.c')]
  init_sources += confine_sources
else
  launcher_sources += files('confine/landlock_darwin.c')
endif
