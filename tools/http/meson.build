# Tests link these, which need no running server.
http_parts = files('access.c', 'listener.c', 'reply.c', 'uri.c')
serve_sources += http_parts + files('head.c', 'http.c')
