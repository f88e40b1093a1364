project('sbx', 'c',
  version: '0.2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

fs = import('fs')
cc = meson.get_compiler('c')
system = host_machine.system()
helper_dir = get_option('libexecdir') / 'sbx'
apparmor_dir = get_option('datadir') / 'sbx/apparmor'

add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DFUSE_USE_VERSION=35',
  '-DFUSE_DARWIN_ENABLE_EXTENSIONS=0', # macFUSE's headers then have the usual signatures
  '-DSBX_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla',
    '-fstack-protector-strong', '-fstack-clash-protection', '-fvisibility=hidden',
    '-ffunction-sections', '-fdata-sections',
  ),
  language: 'c',
)
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments(
  cc.get_supported_link_arguments('-Wl,--gc-sections', '-Wl,-z,relro,-z,now'),
  language: 'c',
)

# Helpers are looked for relative to the program or the library, so that an install can be moved.
install_paths = configuration_data()
install_paths.set_quoted('SBX_HELPER_DIR', get_option('prefix') / helper_dir)
install_paths.set_quoted('SBX_APPARMOR_PROFILE', get_option('prefix') / apparmor_dir / 'sbx')
install_paths.set_quoted('SBX_APPARMOR_BWRAP', get_option('prefix') / apparmor_dir / 'bwrap')
foreach option : ['bindir', 'libdir']
  way_up = '.'
  foreach component : get_option(option).split('/')
    way_up = way_up / '..'
  endforeach
  install_paths.set_quoted('SBX_HELPERS_FROM_' + option.to_upper(), way_up / helper_dir)
endforeach
configure_file(output: 'install_paths.h', configuration: install_paths)

includes = include_directories('.', 'include', system == 'darwin' ? 'common/darwin' : [])

threads = dependency('threads')
dl = cc.find_library('dl', required: false)
jansson = dependency('jansson', version: '>= 2.13')
sqlite = dependency('sqlite3', version: '>= 3.37')
fuse = dependency('fuse3', version: '>= 3.10')
libgit2 = dependency('libgit2', version: '>= 1.1')
libevent = dependency('libevent', version: '>= 2.1')
expat = dependency('expat')
libvterm = dependency('vterm', version: '>= 0.1.4')
libyaml = dependency('yaml-0.1')
openssl = dependency('openssl', version: '>= 3.0')

instrument_sources = []
instrument_link_args = []
if get_option('instruments')
  subdir('tests/instruments')
endif

# Each directory adds its files to these lists. The programs are declared here, so that in a build
# tree they stand side by side, where find_helper() looks first.
common_sources = []
store_sources = []
fs_sources = []
fuse_sources = []
git_module_sources = []
launcher_sources = []
init_sources = []
as_macos_sources = [] # those of launcher_sources that choose by OS_NATIVE
programs = {} # helpers, by name: their 'sources', and any 'dependencies' besides the core

foreach directory : [
  'common', 'store', 'profiles',
  'fs/layer', 'fs/git', 'fs/tree', 'fs/change', 'fs/fuse',
  'launcher/host', 'launcher/policy', 'launcher/state', 'launcher/plan', 'launcher/ipc',
  'launcher/api/options', 'launcher/api/workspace', 'launcher/api/review', 'launcher/api/command',
  'launcher/api/fetch', 'launcher/api/sandbox', 'launcher/api/session', 'launcher/api/doctor',
  'launcher/helpers/keeper', 'launcher/helpers/supervisor', 'launcher/helpers/init',
  'launcher/helpers/proxy', 'launcher/helpers/sweeper', 'launcher/helpers/probe',
  'launcher/helpers/mounter', 'launcher/helpers/session',
]
  subdir(directory)
endforeach

# One archive: the linker takes from it only what a program calls, and --as-needed drops the rest.
core_dependencies = [
  jansson, sqlite, threads, dl, iconv, declare_dependency(link_args: instrument_link_args),
]
core_library = static_library('sbx-core',
  common_sources, store_sources, fs_sources, launcher_sources, instrument_sources,
  include_directories: includes,
  dependencies: core_dependencies,
  pic: true,
)
core = declare_dependency(
  link_with: core_library,
  include_directories: includes,
  dependencies: core_dependencies,
)

subdir('tools')

helpers = []
foreach name, program : programs
  helpers += executable(name, program['sources'],
    dependencies: [core, program.get('dependencies', [])],
    build_by_default: true,
    install: true,
    install_dir: helper_dir,
  )
endforeach

# These run in any image, so on Linux they are static, which no sanitizer's library can be. UBSan can
# do without its library: it traps.
static_c_args = ['-fno-sanitize=all']
static_link_args = ['-fno-sanitize=all', system == 'linux' ? '-static' : []]
if get_option('b_sanitize').contains('undefined')
  static_c_args += ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error']
elif get_option('b_coverage')
  init_sources += instrument_sources
  files_sources += instrument_sources
  static_link_args += instrument_link_args
endif
foreach name, sources : {'sbx-init': init_sources, 'sbx-files': files_sources}
  helpers += executable(name, sources,
    include_directories: includes,
    c_args: static_c_args,
    link_args: static_link_args,
    override_options: ['b_sanitize=none'],
    install: true,
    install_dir: helper_dir,
  )
endforeach

# libgit2 takes longer to load than a sandbox takes to start, so it is loaded only when needed.
git_module = shared_module('sbx-git', git_module_sources,
  name_prefix: '',
  name_suffix: 'so',
  dependencies: [core, libgit2, openssl],
  install: true,
  install_dir: helper_dir,
)
helpers += git_module

helpers += shared_module('sbx-formats', formats_module_sources,
  name_prefix: '',
  name_suffix: 'so',
  dependencies: [core, expat, libyaml],
  install: true,
  install_dir: helper_dir,
)

# For the doctor, which looks for each.
helper_names = []
foreach helper : helpers
  helper_names += '"@0@"'.format(fs.name(helper.full_path()))
endforeach
configure_file(output: 'helper_names.h', configuration: {'SBX_HELPER_NAMES': ', '.join(helper_names)})

sbxctl = executable('sbxctl', sbxctl_sources, dependencies: cli, install: true)

symbol_map = meson.current_source_dir() / 'packaging/libsbx.map'
libsbx = shared_library('sbx',
  objects: core_library.extract_all_objects(recursive: false),
  dependencies: core_dependencies,
  link_args: system == 'linux' ? ['-Wl,--version-script=' + symbol_map] : [],
  link_depends: symbol_map,
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
install_headers('include/sbx.h')

alias_target('product', sbxctl, libsbx, helpers)

subdir('packaging')
if get_option('tests')
  # Launches as macOS does, for the test against a stand-in sandbox-exec.
  executable('sbxctl-as-macos', as_macos_sources,
    objects: sbxctl.extract_all_objects(recursive: false),
    c_args: '-DOS_NATIVE=OS_MACOS',
    dependencies: cli,
  )
  subdir('tests')
endif
