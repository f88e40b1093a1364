launcher_sources += files('capture.c', 'child.c', 'detach.c', 'injected.c', 'launch.c', 'result.c')
