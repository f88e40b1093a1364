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
    'apparmor/sbx.in': apparmor_dir,
  }
  install_data('systemd/sbx-sweep.timer', install_dir: unit_dir)
  install_data('apparmor/bwrap', install_dir: apparmor_dir)
endif
foreach template, directory : templates
  configure_file(input: template, output: '@BASENAME@', configuration: paths, install_dir: directory)
endforeach
