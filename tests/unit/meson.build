cmocka = dependency('cmocka', required: false)

# Each directory lists its tests in unit_tests: the name, then any more sources and dependencies.
unit_tests = {}
foreach directory : [
  'common', 'store', 'fs/layer', 'fs/git', 'fs/tree', 'fs/change', 'fs/fuse',
  'launcher/host', 'launcher/policy', 'launcher/state', 'launcher/api/workspace',
  'launcher/api/command', 'launcher/api/sandbox', 'launcher/helpers/proxy', 'tools',
]
  subdir(directory)
endforeach

if cmocka.found()
  # A program looks for the module beside itself.
  module_beside_tests = custom_target('git-module-for-tests',
    input: git_module,
    output: 'sbx-git.so',
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
  )
  testing = static_library('testing', 'testing.c',
    include_directories: includes,
    dependencies: cmocka,
  )
  foreach name, parts : unit_tests
    test(name,
      executable('test_' + name, parts['sources'],
        dependencies: [core, cmocka, parts.get('dependencies', [])],
        link_with: testing,
        override_options: ['werror=false'],
      ),
      depends: [helpers, module_beside_tests],
      suite: 'unit',
      timeout: 120,
    )
  endforeach
endif
