/*
 * Edits by path to a tree, served or not: writing a file, setting an original, and dropping
 * the sandbox's version. No rule forbids them. Writes go through nodes, as a command's do.
 */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/catch_up.h"
#include "fs/tree/cursor.h"
#include "fs/tree/edited_path.h"
#include "fs/tree/reads.h"
#include "fs/tree/steps.h"

enum {
	TARGET_SIZE_MAX = 4095,
};

/* A reference to a node. */
struct node_ref {
	struct tree *tree;
	struct node *node;
};

static void ref_clear(struct node_ref *ref)
{
	if (ref->node)
		node_put(ref->tree, TAKE_PTR(ref->node), 1);
}

static int make_directory(struct tree *tree, struct node *parent, const char *name,
			  struct found *ret)
{
	int r = node_remove(tree, parent, name, false);
	if (r < 0 && r != -ENOENT)
		return r;
	return node_create(tree, parent, name,
			   &(struct new_file){ S_IFDIR | 0755, getuid(), getgid(), NULL }, ret);
}

void tree_release_paths(struct tree *tree)
{
	node_stack_clear(tree, &tree->last_parents);
	node_stack_clear(tree, &tree->last_edited);
}

/* Takes the deepest directory of the last lookup that is still above @path. */
static void ref_last_parent(struct node_ref *ref, const char *path)
{
	struct tree *tree = ref->tree;
	struct node_stack *parents = &tree->last_parents;

	node_stack_keep_parents(tree, parents, path);
	for (; parents->count > 0; node_stack_pop(tree, parents)) {
		_cleanup_info_ struct path_info info = { 0 };

		if (info_stat_node(tree, parents->nodes[parents->count - 1], &info) == 0 &&
		    streq(info.path.data, parents->path.data))
			break;
	}
	ref->node = node_stack_at(tree, parents, parents->count);
	if (parents->count > 0)
		node_hold(ref->node);
}

/* Looks up the first @size bytes of @path. @make creates directories, replacing any files. */
static int ref_path(struct node_ref *ref, const char *path, size_t size, bool make)
{
	_cleanup_free_ char *names = strndup(path, size);
	char *rest;

	if (!names)
		return -ENOMEM;

	struct node_stack *parents = &ref->tree->last_parents;
	ref_last_parent(ref, names);
	for (char *name = strtok_r(names + parents->path.size, "/", &rest); name;
	     name = strtok_r(NULL, "/", &rest)) {
		struct found found;

		int r = node_lookup_unheld(ref->tree, ref->node, name, &found);
		if (r == 0 && make && !S_ISDIR(found.status.st_mode)) {
			node_put(ref->tree, found.node, 1);
			r = -ENOENT;
		}
		if (r == -ENOENT && make)
			r = make_directory(ref->tree, ref->node, name, &found);
		if (r < 0)
			return r == -ENOTDIR ? -ENOENT : r;
		ref_clear(ref);
		ref->node = found.node;
		if (S_ISDIR(found.status.st_mode) && node_stack_push(parents, found.node, name) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int ref_parent(struct node_ref *ref, const char *path, bool make)
{
	return ref_path(ref, path, (size_t)(path_basename(path) - path), make);
}

int tree_copy_up_path(struct tree *tree, const char *path)
{
	_cleanup_(ref_clear) struct node_ref ref = { tree, NULL };

	int r = ref_path(&ref, path, strlen(path), false);
	return r < 0 ? r : node_make_own(tree, ref.node);
}

int tree_lookup_path(struct tree *tree, const char *path, struct node **ret)
{
	_cleanup_(ref_clear) struct node_ref ref = { tree, NULL };

	int r = ref_path(&ref, path, strlen(path), false);
	if (r == 0)
		*ret = TAKE_PTR(ref.node);
	return r;
}

void tree_begin_edits(struct tree *tree)
{
	tree->edits_are_served = true;
}

void tree_end_edits(struct tree *tree)
{
	tree_release_paths(tree);
	tree->edits_are_served = tree->ignores_rules = tree->moved_are_copied = false;
	tree_end_operation(tree);
}

/* Every edit starts here: checks @path, and makes all paths independent of each other. */
static int begin_edit(struct tree *tree, const char *path, struct edited_path *out,
		      struct sbx_error *err)
{
	_cleanup_free_ char *normal = NULL;

	int r = path_normalize(path, &normal);
	if (r == -ENOMEM)
		return error_oom(err);
	if (r < 0 || !*path || *path == '/' || !streq(path, normal))
		return error_set(err, -EINVAL, "'%s' is not a path in the workspace", path);

	r = tree_copy_moved(tree, err);
	if (r < 0)
		return r;
	return edited_path_begin(tree, path, out) < 0 ? error_oom(err) : 0;
}

static void end_edit(struct tree *tree, struct edited_path *edited)
{
	edited_path_end(edited);
	tree_end_operation(tree);
}

static int remove_one(struct tree *tree, const char *path)
{
	_cleanup_(ref_clear) struct node_ref parent = { tree, NULL };

	int r = ref_parent(&parent, path, false);
	if (r == 0)
		r = node_remove(tree, parent.node, path_basename(path), false);
	if (r == -EISDIR)
		r = node_remove(tree, parent.node, path_basename(path), true);
	return r == -ENOENT || r == -ENOTDIR ? 0 : r;
}

static int remove_all(struct tree *tree, const char *path)
{
	_cleanup_strv_ struct strv paths = { 0 };

	int r = remove_one(tree, path);
	if (r != -ENOTEMPTY)
		return r;

	r = tree_walk(tree, path, visit_add_path, &paths);
	for (size_t i = paths.count; r == 0 && i > 0; i--)
		r = remove_one(tree, paths.items[i - 1]);
	return r < 0 ? r : remove_one(tree, path);
}

/* What goes into a record for a regular file or a symlink. */
struct stored_bytes {
	uint64_t content;
	uint64_t size;
	struct buffer target;
};

static void stored_clear(struct stored_bytes *stored)
{
	buffer_clear(&stored->target);
}

static int store_bytes(struct tree *tree, mode_t mode, const struct blob *bytes,
		       struct stored_bytes *out)
{
	if (S_ISREG(mode))
		return content_from_blob(tree, bytes, &out->content, &out->size);
	if (!S_ISLNK(mode))
		return -EINVAL;

	int r = blob_read_all(bytes, TARGET_SIZE_MAX, &out->target);
	out->size = out->target.size;
	return r == 0 && (out->size == 0 || strlen(out->target.data) != out->size) ? -EINVAL : r;
}

static int put(struct tree *tree, const char *path, mode_t mode, const struct blob *bytes)
{
	_cleanup_(ref_clear) struct node_ref parent = { tree, NULL }, file = { tree, NULL };
	_cleanup_(stored_clear) struct stored_bytes stored = { 0 };
	struct found found;

	/* Store the bytes first, so that a full disk leaves the old version where it is. */
	int r = store_bytes(tree, mode, bytes, &stored);
	if (r == 0)
		r = remove_all(tree, path);
	if (r == 0)
		r = ref_parent(&parent, path, true);
	if (r == 0)
		r = node_create(tree, parent.node, path_basename(path),
				&(struct new_file){ S_ISLNK(mode) ? S_IFLNK | 0777 : mode, getuid(),
						    getgid(), stored.target.data },
				&found);
	if (r != 0) {
		content_remove(tree->upper, stored.content);
		return r;
	}

	file.node = found.node;
	struct inode_record record = file.node->inode->record;
	record.content = stored.content;
	record.size = stored.size;
	upper_put_inode(tree->upper, &record);
	return commit_with_content(tree, stored.content);
}

static int set_attributes(struct tree *tree, const char *path, unsigned which,
			  const struct stat *to)
{
	_cleanup_(ref_clear) struct node_ref ref = { tree, NULL };

	/* A mode is only ever set for a directory, which is made if it is missing. */
	int r = ref_path(&ref, path, strlen(path), which & SET_MODE);
	return r < 0 ? r : node_set_attributes(tree, ref.node, which, to);
}

int tree_set_mtime(struct tree *tree, const char *path, struct timespec mtime,
		   struct sbx_error *err)
{
	struct edited_path edited = { 0 };

	int r = begin_edit(tree, path, &edited, err);
	if (r < 0)
		return r;

	r = set_attributes(tree, path, SET_MTIME, &(struct stat){ .st_mtim = mtime });
	end_edit(tree, &edited);
	return r < 0 ? error_errno(err, r, "cannot set the time of '%s' in the sandbox", path) : 0;
}

int tree_put(struct tree *tree, const char *path, mode_t mode, const struct blob *bytes,
	     struct sbx_error *err)
{
	struct edited_path edited = { 0 };

	int r = begin_edit(tree, path, &edited, err);
	if (r < 0)
		return r;

	if (S_ISDIR(mode))
		r = set_attributes(tree, path, SET_MODE, &(struct stat){ .st_mode = mode });
	else
		r = mode ? put(tree, path, mode, bytes) : remove_all(tree, path);
	end_edit(tree, &edited);
	return r < 0 ? error_errno(err, r, "cannot write '%s' in the sandbox", path) : 0;
}

static int set_original(struct tree *tree, const char *path, mode_t mode, const struct blob *bytes)
{
	_cleanup_(stored_clear) struct stored_bytes stored = { 0 };

	/* The new record covers the base's file, so first copy whatever is borrowed from it. */
	int r = tree_copy_up_path(tree, path);
	if (r == 0 || r == -ENOENT)
		r = mode ? store_bytes(tree, mode, bytes, &stored) : 0;
	if (r < 0)
		return r;

	struct original_record record = {
		.path = path,
		.flags = ORIGINAL_COVERED | (mode ? ORIGINAL_SAVED : 0),
		.mode = mode,
		.size = stored.size,
		.content = stored.content,
		.target = stored.target.data,
	};
	tree_note_delivery(tree, path, &record);
	upper_put_original(tree->upper, &record);
	return commit_with_content(tree, stored.content);
}

int tree_set_original(struct tree *tree, const char *path, mode_t mode, const struct blob *bytes,
		      struct sbx_error *err)
{
	struct edited_path edited = { 0 };

	int r = begin_edit(tree, path, &edited, err);
	if (r < 0)
		return r;

	edited.keeps_bytes = true;
	r = set_original(tree, path, mode, bytes);
	end_edit(tree, &edited);
	return r < 0 ? error_errno(err, r, "cannot record the original of '%s'", path) : 0;
}

static void uncover_parents(struct tree *tree, const char *path, struct edited_path *edited)
{
	size_t deepest = cursor_parent_with_original(tree, path);

	for (struct parent_search search = { .path = path };
	     search.size < deepest && original_find_parent(tree, &search);) {
		const struct original_record *original =
			index_original(&tree->upper->index, path, search.size);

		if (original && S_ISDIR(original->mode)) {
			upper_drop_original(tree->upper, original->path);
			edited->unchanged_depth = 0;
		}
	}
}

/* @base is what the base has at the entry's path, or NULL. */
static void drop_entry(struct tree *tree, const struct entry *entry, const struct stat *base)
{
	struct inode_record record = entry->inode->record;

	if (!entry->inode->children || (base && !S_ISDIR(base->st_mode))) {
		upper_put_name(tree->upper, entry->directory, entry->name, 0, time_now());
	} else if (base || *record.base_path) {
		/* It has a base path only if the host removed that before it was copied. */
		record.flags = base ? INODE_INHERITED : INODE_OWN_MODE;
		record.base_path = "";
		upper_put_inode(tree->upper, &record);
	}
}

/* Removes @directory and its parents while they are empty, except a base one with its own mode. */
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

/* Later host edits count from this version. If this fails, apply may find a needless conflict. */
static void note_applied(struct tree *tree, const char *path, const struct stat *base, bool merged)
{
	_cleanup_(version_clear) struct version file = { 0 };
	_cleanup_blob_ struct blob bytes = BLOB_INIT;

	int r = merged ? tree_find(tree, TREE_MERGED, path, &file)
		       : version_of_base(path, base, &file);
	if (r == 0 && S_ISREG(file.mode) && tree_open_version(tree, &file, &bytes) == 0)
		reads_note(tree, path, &file, &bytes, READ_APPLIED);
}

static int drop(struct tree *tree, const char *path, unsigned flags, struct edited_path *edited)
{
	const struct entry *entry = NULL;
	const char *rest = path;
	struct stat base;

	int r = tree_base_stat(tree, path, &base);
	bool in_base = r == 0;
	if (r == 0 || r == -ENOENT)
		r = tree_find_deepest(tree, path, &entry, &rest);
	if (r < 0)
		return r;

	bool is_own = entry && !*rest;
	bool is_blocked = entry && *rest && !S_ISDIR(entry->inode->record.mode);
	if (is_blocked && in_base)
		return -ENOTDIR;

	if (in_base && (flags & (TREE_DROP_APPLIED | TREE_DROP_MERGED)))
		note_applied(tree, path, &base, flags & TREE_DROP_MERGED);
	if (flags & (TREE_DROP_APPLIED | TREE_DROP_MERGED))
		tree_note_delivery(tree, path, NULL);
	if (is_own)
		drop_entry(tree, entry, in_base ? &base : NULL);
	if (original_at(tree, path))
		upper_drop_original(tree->upper, path);
	if (!is_blocked)
		uncover_parents(tree, path, edited);
	if (in_base && (flags & TREE_DROP_APPLIED) && original_is_unread(tree, path, &base))
		upper_put_seen(tree->upper, path, base.st_ctim);

	const struct inode *parent = is_own ? entry->directory : NULL;
	r = upper_commit(tree->upper);
	return r < 0 ? r : prune(tree, parent);
}

int tree_drop(struct tree *tree, const char *path, unsigned flags, struct sbx_error *err)
{
	struct edited_path edited = { 0 };

	int r = begin_edit(tree, path, &edited, err);
	if (r < 0)
		return r;

	/* It does not go through nodes, and keeps only a client's right. */
	node_stack_clear(tree, &tree->last_parents);
	edited.keeps_bytes = (flags & TREE_DROP_APPLIED) && !(flags & TREE_DROP_MERGED);
	r = drop(tree, path, flags, &edited);
	end_edit(tree, &edited);
	return r < 0 ? error_errno(err, r, "cannot drop the sandbox's '%s'", path) : 0;
}
