# Tests link these, which need no running server.
mcp_parts = files('protocol.c', 'tools.c')
mcp_sources += mcp_parts + files('main.c', 'queue.c')
