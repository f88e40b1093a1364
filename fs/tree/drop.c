/* Forgetting the sandbox's version of a path, so that the base's shows again. */
#include "fs/tree/internal.h"

/* The upper layer's entry for the deepest part of @path that has one, and what is left of @path. */
static int find_deepest(struct tree *tree, const char *path, struct entry **ret,
			const char **ret_rest)
{
	const struct inode *directory = tree->upper->index.root;

	*ret = NULL;
	while (*path) {
		size_t size = strcspn(path, "/");

		_cleanup_free_ char *name = strndup(path, size);
		if (!name)
			return -ENOMEM;

		struct entry *entry = index_entry(&tree->upper->index, directory, name);
		if (!entry)
			break;
		*ret = entry;
		directory = entry->inode;
		path += size + (path[size] == '/');
	}
	*ret_rest = path;
	return 0;
}

static void uncover_parents(struct tree *tree, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		const struct original_record *original =
			index_original(&tree->upper->index, path, (size_t)(slash - path));

		if (original && S_ISDIR(original->mode))
			upper_drop_original(tree->upper, original->path);
	}
}

/* @base is what the base has at the entry's path, or NULL. */
static void drop_entry(struct tree *tree, const struct entry *entry, const struct stat *base)
{
	struct inode_record record = entry->inode->is;

	if (!entry->inode->children || (base && !S_ISDIR(base->st_mode))) {
		upper_put_name(tree->upper, entry->directory, entry->name, 0, time_now());
	} else if (base) {
		record.flags = INODE_INHERITED;
		upper_put_inode(tree->upper, &record);
	}
}

/* A directory of the base's with a mode of the sandbox's is a change of its own. */
static int prune(struct tree *tree, const struct inode *directory)
{
	int r = 0;

	while (r == 0 && directory && directory->names && !directory->children &&
	       !(inode_has(directory, INODE_INHERITED) && inode_has(directory, INODE_OWN_MODE))) {
		const struct entry *entry = directory->names;

		directory = entry->directory;
		upper_put_name(tree->upper, directory, entry->name, 0, time_now());
		r = upper_commit(tree->upper);
	}
	return r;
}

static int drop(struct tree *tree, const char *path, unsigned flags)
{
	struct entry *entry = NULL;
	const char *rest = path;
	struct stat base;

	int r = source_stat(tree, path, &base);
	bool in_base = r == 0;
	if (r == 0 || r == -ENOENT)
		r = find_deepest(tree, path, &entry, &rest);
	if (r < 0)
		return r;

	bool is_own = entry && !*rest;
	bool is_blocked = entry && *rest && !S_ISDIR(entry->inode->is.mode);
	if (is_blocked && in_base)
		return -ENOTDIR;

	if (is_own)
		drop_entry(tree, entry, in_base ? &base : NULL);
	if (original_at(tree, path))
		upper_drop_original(tree->upper, path);
	if (!is_blocked)
		uncover_parents(tree, path);
	if (in_base && (flags & TREE_DROP_APPLIED) && original_is_unread(tree, path, &base))
		upper_put_seen(tree->upper, path, base.st_ctim);

	const struct inode *parent = is_own ? entry->directory : NULL;
	r = upper_commit(tree->upper);
	return r < 0 ? r : prune(tree, parent);
}

int tree_drop(struct tree *tree, const char *path, unsigned flags, struct sbx_error *err)
{
	int r = tree_begin_edit(tree, path, err);
	if (r < 0)
		return r;

	r = drop(tree, path, flags);
	tree_rest(tree);
	return r < 0 ? error_errno(err, r, "cannot drop the sandbox's '%s'", path) : 0;
}
