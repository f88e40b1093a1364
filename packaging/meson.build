symbol_map = meson.current_source_dir() / 'libsbx.map'
libsbx = shared_library('sbx',
  link_whole: core_library,
  dependencies: core_dependencies,
  link_args: system == 'linux' ? ['-Wl,--version-script=' + symbol_map] : [],
  link_depends: symbol_map,
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
install_headers('../include/sbx.h')

prefix = get_option('prefix')
pkgconfig_dir = get_option('libdir') / 'pkgconfig'
up_to_prefix = []
foreach component : pkgconfig_dir.split('/')
  up_to_prefix += '..'
endforeach
paths = {
  'version': meson.project_version(),
  'up_to_prefix': '/'.join(up_to_prefix),
  'includedir': '${prefix}' / get_option('includedir'),
  'bindir': prefix / get_option('bindir'),
  'helperdir': prefix / helper_dir,
}

templates = {'sbx.pc.in': pkgconfig_dir}
if system == 'linux'
  # systemd looks in share/ under every usual prefix, ~/.local included.
  unit_dir = (prefix == '/usr' ? 'lib' : get_option('datadir')) / 'systemd/user'
  templates += {
    'systemd/sbx-serve.service.in': unit_dir,
    'systemd/sbx-sweep.service.in': unit_dir,
    'apparmor/sbx.in': get_option('datadir') / 'sbx/apparmor',
  }
  install_data('systemd/sbx-sweep.timer', install_dir: unit_dir)
endif
foreach template, directory : templates
  configure_file(input: template, output: '@BASENAME@', configuration: paths, install_dir: directory)
endforeach
