serve_sources += files('main.c', 'monitor.c', 'openapi.c', 'routes.c')
openapi_tool_sources = files('../http/reply.c', 'openapi.c', 'openapi_main.c', 'routes.c')
