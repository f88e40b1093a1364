screen_sources = files('page.c', 'pen.c', 'screen.c')
programs += {
  'sbx-session': {'sources': files('holder.c', 'holder_emulator.c', 'holder_program.c')},
  'sbx-screen': {
    'sources': [screen_sources, files('emulator.c', 'confine_' + system + '.c')],
    'dependencies': libvterm,
  },
}
