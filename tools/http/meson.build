# Tests link these, which need no running server.
http_parts = files('access.c', 'listener.c', 'reply.c', 'uri.c')
serve_sources += http_parts + files('connection.c', 'head.c', 'server.c', 'worker.c')
