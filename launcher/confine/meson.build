if system == 'linux'
  filter_rules = executable('filter-rules', 'filter_rules.c',
    include_directories: includes,
    dependencies: dependency('libseccomp', version: '>= 2.5.3'),
  )
  filter_programs = custom_target(output: 'filter_programs.c', command: filter_rules, capture: true)

  confine_sources = files('filter.c', 'id_map.c', 'landlock.c') + [filter_programs]
  launcher_sources += confine_sources
  init_sources += confine_sources
endif
