openapi_text = fs.read('openapi.json')
foreach escape : [['\\', '\\\\'], ['"', '\\"'], ['\n', '\\n"\n"']]
  openapi_text = openapi_text.replace(escape[0], escape[1])
endforeach

serve_sources += configure_file(
  input: 'openapi.c.in',
  output: 'openapi.c',
  configuration: {'TEXT': openapi_text},
)
serve_sources += files(
  'access.c', 'changes.c', 'client.c', 'commands.c', 'exchange.c', 'files.c', 'listener.c',
  'main.c', 'reply.c', 'routes.c', 'sandboxes.c', 'server.c', 'sse.c', 'stock_errors.c', 'uri.c',
)

install_data('openapi.json', install_dir: get_option('datadir') / 'sbx')
