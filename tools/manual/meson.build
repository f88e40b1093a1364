# The manual pages and the completions. They come from running a program that is linked with the
# tables, so a cross build has none.
manual_tool = executable('sbx-manual', 'completions.c', 'main.c', 'man.c', dependencies: cli)
if not meson.can_run_host_binaries()
  subdir_done()
endif

datadir = get_option('datadir')
# Debian's zsh does not look in site-functions under /usr.
for_debian = get_option('prefix') == '/usr' and fs.exists('/etc/debian_version')
zsh_dir = for_debian ? 'vendor-completions' : 'site-functions'
foreach template, completion : {
  'sbxctl.bash': ['sbxctl', datadir / 'bash-completion/completions'],
  'sbxctl.zsh': ['_sbxctl', datadir / 'zsh' / zsh_dir],
  'sbxctl.fish': ['sbxctl.fish', datadir / 'fish/vendor_completions.d'],
}
  custom_target(template,
    input: template,
    output: completion[0],
    command: [manual_tool, '@INPUT@'],
    capture: true,
    install: true,
    install_dir: completion[1],
  )
endforeach

scdoc = find_program('scdoc', required: false)
if not scdoc.found()
  warning('scdoc is missing, so the manual pages will not be built')
  subdir_done()
endif
foreach page, section : {'sbxctl.1': 'man1', 'sbx-config.5': 'man5'}
  source = custom_target(page + '.filled',
    input: page + '.scd',
    output: page + '.filled',
    command: [manual_tool, '@INPUT@'],
    capture: true,
  )
  custom_target(page,
    input: source,
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / section,
  )
endforeach
