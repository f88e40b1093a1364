fs_sources += files('changes.c', 'content.c', 'ignore.c', 'list.c', 'patch.c', 'sorted.c')
