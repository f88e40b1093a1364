openapi_text = fs.read('openapi.json')
foreach escape : [['\\', '\\\\'], ['"', '\\"'], ['\n', '\\n"\n"']]
  openapi_text = openapi_text.replace(escape[0], escape[1])
endforeach

serve_sources += configure_file(
  input: 'openapi.c.in',
  output: 'openapi.c',
  configuration: {'TEXT': openapi_text},
)
# Tests link these, which need no running server.
serve_parts = files('access.c', 'listener.c', 'sse.c', 'uri.c')
serve_sources += serve_parts + files(
  'changes.c', 'client.c', 'commands.c', 'exchange.c', 'files.c', 'intake.c', 'main.c', 'reply.c',
  'routes.c', 'sandboxes.c', 'server.c', 'stock_errors.c',
)

install_data('openapi.json', install_dir: get_option('datadir') / 'sbx')
