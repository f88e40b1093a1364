# Tests link these, which need no terminal.
review_parts = files('glyph.c', 'match.c', 'page.c', 'words.c')
review_sources += review_parts + files(
  'acts.c', 'browser.c', 'carry.c', 'dialog.c', 'draw.c', 'follow.c', 'keys.c', 'listing.c',
  'main.c', 'moves.c', 'panes.c', 'pen.c', 'screen.c', 'search.c', 'terminal.c',
)
