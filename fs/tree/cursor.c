#include "fs/tree/cursor.h"

#include "common/path.h"
#include "fs/tree/internal.h"

struct tree_cursor {
	struct tree *tree;
	struct path_info directory; /* zeroed if there is none */
};

int tree_cursor_new(struct tree *tree, struct tree_cursor **ret)
{
	struct tree_cursor *cursor = calloc(1, sizeof(*cursor));
	if (!cursor)
		return -ENOMEM;

	tree_refresh_base(tree);
	cursor->tree = tree;
	*ret = cursor;
	return 0;
}

void tree_cursor_free(struct tree_cursor *cursor)
{
	if (cursor)
		info_clear(&cursor->directory);
	free(cursor);
}

static void set_directory(struct tree_cursor *cursor, struct path_info directory)
{
	info_clear(&cursor->directory);
	cursor->directory = directory;
}

static int step_down(struct tree_cursor *cursor, const char *name)
{
	struct path_info child = { 0 };

	int r = info_of_child(cursor->tree, &cursor->directory, name, &child);
	set_directory(cursor, child);
	if (r < 0 || !inode_has(child.inode, INODE_BORROWED))
		return r;

	/* The host may have replaced a borrowed file by a directory, which then shows. */
	r = info_stat(cursor->tree, &cursor->directory);
	return r == -ENOENT ? 0 : r;
}

/* It cuts up @directory. */
static int move_to(struct tree_cursor *cursor, char *directory)
{
	const char *last = cursor->directory.path.data;
	const char *below = last ? path_below(directory, last) : NULL;
	char *names = below ? directory + strlen(directory) - strlen(below) : directory, *rest;
	int r = 0;

	if (!below) {
		set_directory(cursor, (struct path_info){ 0 });
		r = info_of_entry(cursor->tree, NULL, &cursor->directory);
	}
	for (char *name = strtok_r(names, "/", &rest); name && r == 0;
	     name = strtok_r(NULL, "/", &rest))
		r = step_down(cursor, name);
	if (r < 0)
		set_directory(cursor, (struct path_info){ 0 });
	return r;
}

int tree_cursor_stat(struct tree_cursor *cursor, const char *path, struct path_info *out)
{
	if (!*path)
		return info_stat_path(cursor->tree, path, out);

	_cleanup_free_ char *parent = path_parent(path);
	int r = parent ? move_to(cursor, parent) : -ENOMEM;
	return r < 0 ? r
		     : info_stat_child(cursor->tree, &cursor->directory, path_basename(path), out);
}

int tree_cursor_find(struct tree_cursor *cursor, enum tree_side side, const char *path,
		     struct version *ret)
{
	_cleanup_info_ struct path_info info = { 0 };

	int r = side == TREE_BASE ? tree_base_stat(cursor->tree, path, &info.base)
				  : tree_cursor_stat(cursor, path, &info);
	if (r == 0)
		return side == TREE_BASE ? version_of_base(path, &info.base, ret)
					 : version_of_info(&info, ret);
	if (r != -ENOENT)
		return r;
	*ret = (struct version){ 0 };
	return 0;
}
