# Tests link these, which need no running server.
serve_parts = files('access.c', 'listener.c', 'reply.c', 'uri.c')
serve_sources += serve_parts + files('head.c', 'http.c', 'main.c', 'openapi.c', 'routes.c')
openapi_tool_sources = files('openapi.c', 'openapi_main.c', 'reply.c', 'routes.c')
