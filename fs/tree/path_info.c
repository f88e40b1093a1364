/*
 * Finding what is at a path, where the upper layer, the base and the rules are merged.
 *
 * There are two steps. info_of_*() descend from the cursor in memory, to find the inode and the
 * base path. info_stat() then asks the base and the rules whether anything shows, and with what
 * attributes. An inode that needs a base file which the host has removed is treated as absent.
 */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/cursor.h"

enum {
	/* A smaller file is taken to have no holes, which saves a system call. */
	SPARSE_SIZE_MIN = 64 << 10,
};

void info_clear(struct path_info *info)
{
	buffer_clear(&info->path);
	buffer_clear(&info->implied);
}

const char *info_base_path(const struct path_info *info)
{
	if (info->inode && info->kind == BASE_PATH_RECORDED)
		return info->inode->record.base_path;
	return info->kind == BASE_PATH_IMPLIED ? info->implied.data : NULL;
}

bool info_is_moved(const struct path_info *info)
{
	const char *base_path = info_base_path(info);

	return base_path && (info->removed || !streq(base_path, info->path.data));
}

bool info_is_hard_linked(const struct path_info *info)
{
	return info->in_base && !S_ISDIR(info->base.st_mode) && info->base.st_nlink > 1 &&
	       !(info->verdict.traits & PATH_GIT);
}

static int result_of(const struct path_info *info)
{
	return info->path.failed || info->implied.failed ? -ENOMEM : 0;
}

static int start_at_cursor(const struct tree *tree, struct path_info *info)
{
	cursor_read(tree->cursor, info);
	return result_of(info);
}

static bool implied_has_flag(const struct tree *tree, const struct path_info *info, unsigned flag)
{
	const struct index *index = &tree->upper->index;

	/* Hashing the whole path at each level would cost the square of the depth. */
	if (!table_find(
		    &index->originals,
		    prefix_hash_finish(info->implied_hash, info->implied.data, info->implied.size),
		    NULL))
		return false;

	const struct original_record *original =
		index_original(index, info->implied.data, info->implied.size);
	return original && (original->flags & flag);
}

/* Sets the inode, which is NULL if the upper layer has none here, and from it the base path. */
static void set_inode(const struct tree *tree, struct path_info *info, struct inode *inode)
{
	info->inode = inode;
	if (inode && *inode->record.base_path)
		info->kind = BASE_PATH_RECORDED;
	else if (!info->has_implied || (inode && !S_ISDIR(inode->record.mode)))
		info->kind = BASE_PATH_NONE;
	else if (implied_has_flag(tree, info, inode ? ORIGINAL_MOVED : ORIGINAL_COVERED))
		info->kind = BASE_PATH_NONE;
	else
		info->kind = BASE_PATH_IMPLIED;
}

static int descend(const struct tree *tree, struct path_info *info, const char *name,
		   struct inode *inode)
{
	bool is_directory = !info->inode || S_ISDIR(info->inode->record.mode);

	info->has_implied = is_directory && info->kind != BASE_PATH_NONE;
	if (info->has_implied && info->kind == BASE_PATH_RECORDED) {
		buffer_truncate(&info->implied, 0);
		info->implied_hash = (struct prefix_hash){ 0 };
		buffer_append_string(&info->implied, info->inode->record.base_path);
	}
	if (info->has_implied)
		path_append(&info->implied, name);
	path_append(&info->path, name);

	int r = result_of(info);
	if (r < 0)
		return r;
	prefix_hash_extend(&info->implied_hash, info->implied.data, info->implied.size);
	set_inode(tree, info, inode);
	return 0;
}

/*
 * Descends to @name, which is @entry or else @node's; both may be NULL. If *@with_cursor is true
 * the cursor follows. It becomes false at the first step that the index alone does not decide.
 */
static int take_step(const struct tree *tree, struct path_info *info, const char *name,
		     struct entry *entry, struct node *node, bool *with_cursor)
{
	bool is_plain =
		entry ? entry->directory == info->inode && !inode_has(entry->inode, INODE_BORROWED)
		      : !index_entry(&tree->upper->index, info->inode, name);

	int r = descend(tree, info, name, entry ? entry->inode : NULL);
	*with_cursor = *with_cursor && r == 0 && is_plain &&
		       cursor_add_step(tree->cursor, info, entry, node);
	return r;
}

static int info_of_path(struct tree *tree, const char *path, struct path_info *out)
{
	_cleanup_free_ char *names = strdup(cursor_go_to_path(tree->cursor, path));
	bool with_cursor = true;
	char *rest;

	int r = names ? start_at_cursor(tree, out) : -ENOMEM;
	if (r < 0)
		return r;
	for (char *name = strtok_r(names, "/", &rest); name && r == 0;
	     name = strtok_r(NULL, "/", &rest)) {
		/* The host may have replaced a borrowed file by a directory, which then shows. */
		if (inode_has(out->inode, INODE_BORROWED))
			r = info_stat(tree, out);
		if (r == 0 || r == -ENOENT)
			r = take_step(tree, out, name,
				      index_entry(&tree->upper->index, out->inode, name), NULL,
				      &with_cursor);
	}
	return r;
}

int tree_find_deepest(struct tree *tree, const char *path, const struct entry **ret,
		      const char **ret_rest)
{
	_cleanup_info_ struct path_info info = { 0 };
	size_t size;

	if (info_of_path(tree, path, &info) == -ENOMEM)
		return -ENOMEM;

	/* The cursor stops short of a borrowed file. */
	*ret = cursor_last_entry(tree->cursor, &size);
	for (path += size + (path[size] == '/'); *path; path += size + (path[size] == '/')) {
		size = strcspn(path, "/");

		_cleanup_free_ char *name = strndup(path, size);
		if (!name)
			return -ENOMEM;

		const struct index *index = &tree->upper->index;
		const struct entry *entry =
			index_entry(index, *ret ? (*ret)->inode : index->root, name);
		if (!entry)
			break;
		*ret = entry;
	}
	*ret_rest = path;
	return 0;
}

int info_of_child(struct tree *tree, const struct path_info *directory, const char *name,
		  struct path_info *out)
{
	if (directory->removed)
		return -ENOENT;

	out->inode = directory->inode;
	out->kind = directory->kind;
	out->implied_hash = directory->implied_hash;
	buffer_append(&out->path, directory->path.data, directory->path.size);
	buffer_append(&out->implied, directory->implied.data, directory->implied.size);

	const struct entry *entry = index_entry(&tree->upper->index, out->inode, name);
	return descend(tree, out, name, entry ? entry->inode : NULL);
}

/* One component of a path. A buffer of these leads from a file up to the cursor. */
struct path_component {
	struct entry *entry;
	struct node *node; /* if there is no @entry */
};

static void add_component(struct buffer *components, const struct entry *entry,
			  const struct node *node)
{
	/* The cursor marks them, which changes nothing that they stand for. */
	struct path_component component = { (struct entry *)entry, (struct node *)node };

	buffer_append(components, &component, sizeof(component));
}

static int descend_from_cursor(struct tree *tree, const struct buffer *components,
			       struct path_info *out)
{
	const struct path_component *items = (const void *)components->data;
	bool with_cursor = true;

	int r = components->failed ? -ENOMEM : start_at_cursor(tree, out);
	for (size_t i = components->size / sizeof(*items); i-- > 0 && r == 0;)
		r = take_step(tree, out,
			      items[i].entry ? items[i].entry->name : items[i].node->name,
			      items[i].entry, items[i].node, &with_cursor);
	return r;
}

/* Adds @entry, which is NULL at the root, and its parents, up to where it takes the cursor. */
static void add_entries(struct tree *tree, struct buffer *components, const struct entry *entry)
{
	for (; entry && entry->cursor_depth == 0; entry = entry->directory->names)
		add_component(components, entry, NULL);
	cursor_go_to_entry(tree->cursor, entry);
}

int info_of_entry(struct tree *tree, const struct entry *entry, struct path_info *out)
{
	_cleanup_buffer_ struct buffer components = { 0 };

	add_entries(tree, &components, entry);
	return descend_from_cursor(tree, &components, out);
}

static int info_of_removed(const struct tree *tree, struct inode *inode, struct path_info *out)
{
	buffer_append_string(&out->path, "");
	buffer_append_string(&out->implied, "");
	out->removed = true;
	set_inode(tree, out, inode);
	return result_of(out);
}

int info_of_node(struct tree *tree, const struct node *node, struct path_info *out)
{
	_cleanup_buffer_ struct buffer components = { 0 };

	for (; !node->inode && !(node->flags & NODE_ON_CURSOR); node = node->parent) {
		if (node->flags & NODE_STALE)
			return -ESTALE;
		add_component(&components, NULL, node);
	}
	if (!node->inode)
		cursor_go_to_node(tree->cursor, node);
	else if (node->inode->names || node == tree->root)
		add_entries(tree, &components, node->inode->names);
	else if (components.size > 0 || components.failed)
		return -ESTALE;
	else
		return info_of_removed(tree, node->inode, out);
	return descend_from_cursor(tree, &components, out);
}

/* Whether the sandbox put the file at a path where the base had none. */
static bool is_added(const struct tree *tree, const struct path_info *info)
{
	if (!info->inode || inode_has(info->inode, INODE_INHERITED) ||
	    streq(info->inode->record.base_path, info->path.data))
		return false;

	const struct original_record *original = original_at(tree, info->path.data);
	return !original_counts(original) || original->mode == 0;
}

struct verdict info_path_verdict(const struct tree *tree, const struct path_info *info,
				 bool is_directory)
{
	struct verdict verdict = rules_check(tree->rules, info->path.data, is_directory);

	return (verdict.traits & PATH_HIDDEN) && is_added(tree, info)
		       ? rules_check_own(tree->rules, info->path.data, is_directory)
		       : verdict;
}

struct verdict info_verdict(const struct tree *tree, const struct path_info *info,
			    bool is_directory)
{
	const char *base_path = info_base_path(info);
	const char *other_path = base_path || !info->has_implied ? base_path : info->implied.data;
	struct verdict verdict = { 0 };

	if (!info->removed)
		verdict = info_path_verdict(tree, info, is_directory);
	if (!other_path || (verdict.traits & PATH_PINNED) ||
	    (!info->removed && streq(other_path, info->path.data)))
		return verdict;

	/* The rules of the base path apply too; to a new file, only in a git directory. */
	struct verdict other = rules_check(tree->rules, other_path, is_directory);
	bool is_new = !base_path || (info->inode && info->kind == BASE_PATH_IMPLIED &&
				     !inode_has(info->inode, INODE_INHERITED));
	if (!is_new || (other.traits & PATH_GIT)) {
		verdict.traits |=
			other.traits & (PATH_HIDDEN | PATH_READ_ONLY | PATH_GIT | PATH_PROTECTED);
		verdict.rule = verdict.rule ? verdict.rule : other.rule;
	}
	return verdict;
}

bool info_has_uncovered_base(struct tree *tree, const struct path_info *info, struct stat *ret)
{
	return info->has_implied && !implied_has_flag(tree, info, ORIGINAL_COVERED) &&
	       tree_base_stat(tree, info->implied.data, ret) == 0;
}

static blkcnt_t blocks_of(const struct tree *tree, const struct inode_record *file)
{
	struct stat status;

	if (!file->content)
		return 0;
	if (file->size < SPARSE_SIZE_MIN ||
	    fstatat(tree->upper->dir_fd, content_name(file->content).text, &status,
		    AT_SYMLINK_NOFOLLOW) < 0)
		return (blkcnt_t)(content_usage(file->size) / 512);
	/* Never 0: tar(1) would skip the file, and miss what a shared mapping has yet to write. */
	return status.st_blocks > 0 ? status.st_blocks : 1;
}

void inode_stat(const struct tree *tree, const struct inode *inode, struct stat *ret)
{
	const struct inode_record *record = &inode->record;

	/* A directory gets one link, which tells find(1) that subdirectories are not counted. */
	*ret = (struct stat){
		.st_ino = record->ino,
		.st_mode = record->mode,
		.st_nlink = record->id == INODE_ROOT ? 1 : inode->name_count,
		.st_uid = record->uid,
		.st_gid = record->gid,
		.st_size = (off_t)record->size,
		.st_blocks = blocks_of(tree, record),
		.st_atim = record->atime,
		.st_mtim = record->mtime,
		.st_ctim = record->ctime,
	};
}

/* Whether the host has changed the executable bit since the sandbox set other mode bits. */
static bool host_flipped_executable(const struct tree *tree, const struct path_info *info)
{
	const struct inode_record *record = &info->inode->record;

	if (!(record->flags & INODE_BORROWED) || !((record->mode ^ info->base.st_mode) & S_IXUSR) ||
	    info_is_moved(info))
		return false;

	const struct original_record *noted = original_at(tree, record->base_path);
	return noted && !original_counts(noted) && !((record->mode ^ noted->mode) & S_IXUSR);
}

/* For an inode that shows something of the base: what the sandbox has not set is the base's. */
static void merge_base(const struct tree *tree, struct path_info *info)
{
	const struct inode *inode = info->inode;
	const struct stat *base = &info->base;
	struct stat *status = &info->status;

	if (inode_has(inode, INODE_BORROWED) || inode_has(inode, INODE_INHERITED)) {
		/* What was done to this name was not done to the base's other hard links. */
		bool is_linked = !S_ISDIR(base->st_mode) && base->st_nlink > 1;

		status->st_ino = is_linked ? BASE_INO_LIMIT + inode->record.id : base->st_ino;
		status->st_size = base->st_size;
		status->st_blocks = base->st_blocks;
	}
	if (!inode_has(inode, INODE_OWN_MODE)) {
		status->st_mode = base->st_mode;
		status->st_uid = base->st_uid;
		status->st_gid = base->st_gid;
	} else if (host_flipped_executable(tree, info)) {
		status->st_mode = mode_with_executable(status->st_mode, base->st_mode & S_IXUSR);
	}
	if (time_compare(base->st_ctim, inode->record.ctime) > 0) {
		status->st_atim = base->st_atim;
		status->st_mtim = base->st_mtim;
		status->st_ctim = base->st_ctim;
	}
}

/* Whether all that the directory holds depends on @base_path, which the host has removed. */
static bool holds_only_base_files(const struct inode *directory, const char *base_path)
{
	for (const struct entry *entry = NULL; (entry = index_walk(directory, entry));) {
		const struct inode *inode = entry->inode;

		if (!inode_has(inode, INODE_INHERITED) && !inode_has(inode, INODE_BORROWED))
			return false;
		if (*inode->record.base_path &&
		    !(base_path && path_below(inode->record.base_path, base_path)))
			return false;
	}
	return true;
}

static int stat_base_path(struct tree *tree, struct path_info *info)
{
	const char *base_path = info_base_path(info);

	int r = base_path ? tree_base_stat(tree, base_path, &info->base) : -ENOENT;
	info->in_base = r == 0;
	return r == -ENOENT ? 0 : r;
}

/* Returns 1 if the inode shows, and 0 if it needs a base file that the host has removed. */
static int stat_with_inode(struct tree *tree, struct path_info *info)
{
	const struct inode *inode = info->inode;
	bool is_directory = S_ISDIR(inode->record.mode);

	inode_stat(tree, inode, &info->status);
	info->verdict = info_verdict(tree, info, is_directory);
	info->in_base = false;
	if (!is_directory && !inode_has(inode, INODE_BORROWED))
		return 1;

	int r = stat_base_path(tree, info);
	if (r < 0)
		return r;
	if ((info->base.st_mode ^ inode->record.mode) & S_IFMT)
		info->in_base = false;
	if (info->in_base)
		merge_base(tree, info);
	else if (is_directory && inode->names && !(info->verdict.traits & PATH_PINNED))
		info->status.st_nlink = 2 + inode->subdirectory_count;

	if (info->in_base || !is_directory)
		return info->in_base;
	return !inode_has(inode, INODE_INHERITED) || !inode->names ||
	       (info->verdict.traits & PATH_PINNED) ||
	       !holds_only_base_files(inode, info_base_path(info));
}

/* Shows an empty file or directory for a mount point, or for a missing parent of one. */
static void make_placeholder(const struct tree *tree, struct path_info *info)
{
	struct timespec born = tree->upper->index.counters.born;
	uint64_t hash = hash_seeded(0, info->path.data, info->path.size);

	info->inode = NULL;
	info->in_base = false;
	info->kind = info->has_implied && !(info->verdict.traits & PATH_MOUNT_POINT)
			     ? BASE_PATH_IMPLIED
			     : BASE_PATH_NONE;
	info->status = (struct stat){
		.st_ino = 2 * BASE_INO_LIMIT + hash % BASE_INO_LIMIT,
		.st_mode =
			info->verdict.traits & PATH_PINNED_FILE ? S_IFREG | 0644 : S_IFDIR | 0755,
		.st_nlink = 1,
		.st_uid = getuid(),
		.st_gid = getgid(),
		.st_atim = born,
		.st_mtim = born,
		.st_ctim = born,
	};
}

static int stat_without_inode(struct tree *tree, struct path_info *info)
{
	int r = stat_base_path(tree, info);
	if (r < 0)
		return r;

	info->status = info->base;
	info->verdict = info_verdict(tree, info, !info->in_base || S_ISDIR(info->base.st_mode));
	return info->in_base;
}

int info_stat(struct tree *tree, struct path_info *info)
{
	int shows = info->inode ? stat_with_inode(tree, info) : 0;

	if (shows == 0 && info->inode)
		set_inode(tree, info, NULL);
	if (shows == 0)
		shows = stat_without_inode(tree, info);
	if (shows < 0)
		return shows;

	unsigned traits = info->verdict.traits;
	if ((traits & PATH_PINNED) &&
	    ((traits & PATH_MOUNT_POINT) || !shows || !S_ISDIR(info->status.st_mode))) {
		make_placeholder(tree, info);
		return 0;
	}
	return shows && !(traits & PATH_HIDDEN) ? 0 : -ENOENT;
}

int info_stat_path(struct tree *tree, const char *path, struct path_info *out)
{
	int r = info_of_path(tree, path, out);

	return r < 0 ? r : info_stat(tree, out);
}

int info_stat_child(struct tree *tree, const struct path_info *directory, const char *name,
		    struct path_info *out)
{
	int r = info_of_child(tree, directory, name, out);

	return r < 0 ? r : info_stat(tree, out);
}

int info_stat_node(struct tree *tree, const struct node *node, struct path_info *out)
{
	int r = info_of_node(tree, node, out);
	if (r == 0)
		r = info_stat(tree, out);
	if (r == 0 && (out->inode != node->inode || (out->status.st_mode & S_IFMT) != node->type ||
		       node_is_replaced(tree, node, out)))
		return -ESTALE;
	return r == -ENOENT ? -ESTALE : r;
}
