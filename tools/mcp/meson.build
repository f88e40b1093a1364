mcp_sources += files('lines.c', 'main.c', 'protocol.c', 'queue.c', 'session.c', 'tools.c')
