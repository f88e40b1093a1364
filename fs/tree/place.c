/* What is at a path: the one place where the upper layer, the base and the rules meet. */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/internal.h"

enum {
	/* A smaller file is taken to have no holes, which saves a system call. */
	SPARSE_SIZE_MIN = 64 << 10,
};

void place_clear(struct place *place)
{
	buffer_clear(&place->path);
	buffer_clear(&place->below);
}

const char *place_source(const struct place *place)
{
	if (place->inode && place->source == SOURCE_OF_INODE)
		return place->inode->is.source;
	return place->source == SOURCE_BELOW ? place->below.data : NULL;
}

bool place_is_displaced(const struct place *place)
{
	const char *source = place_source(place);

	return source && (place->removed || !streq(source, place->path.data));
}

bool place_is_linked(const struct place *place)
{
	return place->in_base && !S_ISDIR(place->base.st_mode) && place->base.st_nlink > 1 &&
	       !(place->verdict.traits & PATH_GIT);
}

static int result_of(const struct place *place)
{
	return place->path.failed || place->below.failed ? -ENOMEM : 0;
}

static int start_at_root(struct tree *tree, struct place *place)
{
	buffer_append_string(&place->path, "");
	buffer_append_string(&place->below, "");
	place->inode = tree->upper->index.root;
	place->has_below = true;
	place->source = SOURCE_BELOW;
	return result_of(place);
}

static bool below_has_flag(const struct tree *tree, const struct place *place, unsigned flag)
{
	const struct original_record *original =
		index_original(&tree->upper->index, place->below.data, place->below.size);

	return original && (original->flags & flag);
}

/* Puts @inode, or with NULL whatever the base has, at the place. */
static void occupy(const struct tree *tree, struct place *place, struct inode *inode)
{
	place->inode = inode;
	if (inode && *inode->is.source)
		place->source = SOURCE_OF_INODE;
	else if (!place->has_below || (inode && !S_ISDIR(inode->is.mode)))
		place->source = SOURCE_NONE;
	else if (below_has_flag(tree, place, inode ? ORIGINAL_MOVED : ORIGINAL_COVERED))
		place->source = SOURCE_NONE;
	else
		place->source = SOURCE_BELOW;
}

static int descend(const struct tree *tree, struct place *place, const char *name,
		   struct inode *inode)
{
	bool is_directory = !place->inode || S_ISDIR(place->inode->is.mode);

	place->has_below = is_directory && place->source != SOURCE_NONE;
	if (place->has_below && place->source == SOURCE_OF_INODE) {
		buffer_truncate(&place->below, 0);
		buffer_append_string(&place->below, place->inode->is.source);
	}
	if (place->has_below)
		path_append(&place->below, name);
	path_append(&place->path, name);

	int r = result_of(place);
	if (r == 0)
		occupy(tree, place, inode);
	return r;
}

static int descend_by_name(const struct tree *tree, struct place *place, const char *name)
{
	const struct entry *entry = index_entry(&tree->upper->index, place->inode, name);

	return descend(tree, place, name, entry ? entry->inode : NULL);
}

static int place_at(struct tree *tree, const char *path, struct place *out)
{
	_cleanup_free_ char *names = strdup(path);
	char *rest;

	int r = names ? start_at_root(tree, out) : -ENOMEM;
	if (r < 0)
		return r;
	for (char *name = strtok_r(names, "/", &rest); name && r == 0;
	     name = strtok_r(NULL, "/", &rest)) {
		/* Such a file is gone with its source, and the host may have a directory there. */
		if (inode_has(out->inode, INODE_BORROWED))
			r = place_look(tree, out);
		if (r == 0 || r == -ENOENT)
			r = descend_by_name(tree, out, name);
	}
	return r;
}

int place_of_child(struct tree *tree, const struct place *directory, const char *name,
		   struct place *out)
{
	if (directory->removed)
		return -ENOENT;

	out->inode = directory->inode;
	out->source = directory->source;
	buffer_append(&out->path, directory->path.data, directory->path.size);
	buffer_append(&out->below, directory->below.data, directory->below.size);
	return descend_by_name(tree, out, name);
}

/* One component of a path. A buffer of these leads from a file up to the root. */
struct path_component {
	const char *name;
	struct inode *inode;
};

static void add_component(struct buffer *components, const char *name, struct inode *inode)
{
	buffer_append(components, &(struct path_component){ name, inode },
		      sizeof(struct path_component));
}

/* Adds @entry, which is NULL at the root, and its parents to @components. Then descends them. */
static int descend_from_root(struct tree *tree, struct buffer *components,
			     const struct entry *entry, struct place *out)
{
	for (; entry; entry = entry->directory->names)
		add_component(components, entry->name, entry->inode);

	const struct path_component *items = (const void *)components->data;
	int r = components->failed ? -ENOMEM : start_at_root(tree, out);
	for (size_t i = components->size / sizeof(*items); i > 0 && r == 0; i--)
		r = descend(tree, out, items[i - 1].name, items[i - 1].inode);
	return r;
}

int place_of_entry(struct tree *tree, const struct entry *entry, struct place *out)
{
	_cleanup_buffer_ struct buffer components = { 0 };

	return descend_from_root(tree, &components, entry, out);
}

int place_of_node(struct tree *tree, const struct node *node, struct place *out)
{
	_cleanup_buffer_ struct buffer components = { 0 };

	for (; !node->inode; node = node->parent) {
		if (node->flags & NODE_STALE)
			return -ESTALE;
		add_component(&components, node->name, NULL);
	}
	if (node->inode->names || node == tree->root)
		return descend_from_root(tree, &components, node->inode->names, out);
	if (components.size > 0 || components.failed)
		return -ESTALE;

	int r = start_at_root(tree, out);
	out->removed = true;
	out->has_below = false;
	occupy(tree, out, node->inode);
	return r;
}

struct verdict place_judge(const struct tree *tree, const struct place *place, bool is_directory)
{
	const char *source = place_source(place);
	const char *earlier = source || !place->has_below ? source : place->below.data;
	struct verdict verdict = { 0 };

	if (!place->removed)
		verdict = rules_check(tree->rules, place->path.data, is_directory);
	if (!earlier || (verdict.traits & PATH_PINNED) ||
	    (!place->removed && streq(earlier, place->path.data)))
		return verdict;

	/* A file takes its rules along. A new one is bound only by the git directory it is in. */
	struct verdict other = rules_check(tree->rules, earlier, is_directory);
	bool is_new = !source || (place->inode && place->source == SOURCE_BELOW &&
				  !inode_has(place->inode, INODE_INHERITED));
	if (!is_new || (other.traits & PATH_GIT)) {
		verdict.traits |=
			other.traits & (PATH_HIDDEN | PATH_READ_ONLY | PATH_GIT | PATH_PROTECTED);
		verdict.rule = verdict.rule ? verdict.rule : other.rule;
	}
	return verdict;
}

bool place_hides_base(struct tree *tree, const struct place *place, struct stat *ret)
{
	return place->has_below && !below_has_flag(tree, place, ORIGINAL_COVERED) &&
	       source_stat(tree, place->below.data, ret) == 0;
}

static blkcnt_t blocks_of(const struct tree *tree, const struct inode_record *file)
{
	struct stat status;

	if (!file->content)
		return 0;
	if (file->size < SPARSE_SIZE_MIN ||
	    fstatat(tree->upper->dir_fd, content_name(file->content).text, &status,
		    AT_SYMLINK_NOFOLLOW) < 0)
		return (blkcnt_t)(content_charge(file->size) / 512);
	/* With none, tar(1) would not read what a shared mapping has yet to write back. */
	return status.st_blocks > 0 ? status.st_blocks : 1;
}

void inode_stat(const struct tree *tree, const struct inode *inode, struct stat *ret)
{
	const struct inode_record *is = &inode->is;

	/* To find(1) and its kind, a directory with one link is one that does not count them. */
	*ret = (struct stat){
		.st_ino = is->ino,
		.st_mode = is->mode,
		.st_nlink = is->id == INODE_ROOT ? 1 : inode->name_count,
		.st_uid = is->uid,
		.st_gid = is->gid,
		.st_size = (off_t)is->size,
		.st_blocks = blocks_of(tree, is),
		.st_atim = is->atime,
		.st_mtim = is->mtime,
		.st_ctim = is->ctime,
	};
}

/* Whether the executable bits differ because of the host, the sandbox having set only others. */
static bool host_flipped_executable(const struct tree *tree, const struct place *place)
{
	const struct inode_record *is = &place->inode->is;

	if (!(is->flags & INODE_BORROWED) || !((is->mode ^ place->base.st_mode) & S_IXUSR) ||
	    place_is_displaced(place))
		return false;

	const struct original_record *noted = original_at(tree, is->source);
	return noted && !original_is_binding(noted) && !((is->mode ^ noted->mode) & S_IXUSR);
}

/* For an inode that shows something of the base: what the sandbox has not set is the base's. */
static void merge_base(const struct tree *tree, struct place *place)
{
	const struct inode *inode = place->inode;
	const struct stat *base = &place->base;
	struct stat *status = &place->status;

	if (inode_has(inode, INODE_BORROWED) || inode_has(inode, INODE_INHERITED)) {
		status->st_ino = base->st_ino;
		status->st_size = base->st_size;
		status->st_blocks = base->st_blocks;
	}
	if (!inode_has(inode, INODE_OWN_MODE)) {
		status->st_mode = base->st_mode;
		status->st_uid = base->st_uid;
		status->st_gid = base->st_gid;
	} else if (host_flipped_executable(tree, place)) {
		status->st_mode = mode_with_executable(status->st_mode, base->st_mode & S_IXUSR);
	}
	if (time_compare(base->st_ctim, inode->is.ctime) > 0) {
		status->st_atim = base->st_atim;
		status->st_mtim = base->st_mtim;
		status->st_ctim = base->st_ctim;
	}
}

/* Whether a directory holds nothing but what it got from @source, which is gone. */
static bool is_hollow(const struct inode *directory, const char *source)
{
	for (const struct entry *entry = NULL; (entry = index_walk(directory, entry));) {
		const struct inode *inode = entry->inode;

		if (!inode_has(inode, INODE_INHERITED) && !inode_has(inode, INODE_BORROWED))
			return false;
		if (*inode->is.source && !(source && path_below(inode->is.source, source)))
			return false;
	}
	return true;
}

static int look_at_source(struct tree *tree, struct place *place)
{
	const char *source = place_source(place);

	int r = source ? source_stat(tree, source, &place->base) : -ENOENT;
	place->in_base = r == 0;
	return r == -ENOENT ? 0 : r;
}

/* Returns 1 if the inode shows, and 0 if it lived on something that the host has removed. */
static int look_at_inode(struct tree *tree, struct place *place)
{
	const struct inode *inode = place->inode;
	bool is_directory = S_ISDIR(inode->is.mode);

	inode_stat(tree, inode, &place->status);
	place->verdict = place_judge(tree, place, is_directory);
	place->in_base = false;
	if (!is_directory && !inode_has(inode, INODE_BORROWED))
		return 1;

	int r = look_at_source(tree, place);
	if (r < 0)
		return r;
	if ((place->base.st_mode ^ inode->is.mode) & S_IFMT)
		place->in_base = false;
	if (place->in_base)
		merge_base(tree, place);
	else if (is_directory && inode->names && !(place->verdict.traits & PATH_PINNED))
		place->status.st_nlink = 2 + inode->subdirectory_count;

	if (place->in_base || !is_directory)
		return place->in_base;
	return !inode_has(inode, INODE_INHERITED) || !inode->names ||
	       (place->verdict.traits & PATH_PINNED) || !is_hollow(inode, place_source(place));
}

static void stand_in(const struct tree *tree, struct place *place)
{
	struct timespec born = tree->upper->index.counters.born;
	uint64_t hash = hash_seeded(0, place->path.data, place->path.size);

	place->inode = NULL;
	place->in_base = false;
	place->source = place->has_below && !(place->verdict.traits & PATH_MOUNT_POINT)
				? SOURCE_BELOW
				: SOURCE_NONE;
	place->status = (struct stat){
		.st_ino = 2 * BASE_INO_LIMIT + hash % BASE_INO_LIMIT,
		.st_mode =
			place->verdict.traits & PATH_PINNED_FILE ? S_IFREG | 0644 : S_IFDIR | 0755,
		.st_nlink = 1,
		.st_uid = getuid(),
		.st_gid = getgid(),
		.st_atim = born,
		.st_mtim = born,
		.st_ctim = born,
	};
}

static int look_at_base(struct tree *tree, struct place *place)
{
	int r = look_at_source(tree, place);
	if (r < 0)
		return r;

	place->status = place->base;
	place->verdict = place_judge(tree, place, !place->in_base || S_ISDIR(place->base.st_mode));
	return place->in_base;
}

int place_look(struct tree *tree, struct place *place)
{
	int shows = place->inode ? look_at_inode(tree, place) : 0;

	if (shows == 0 && place->inode)
		occupy(tree, place, NULL);
	if (shows == 0)
		shows = look_at_base(tree, place);
	if (shows < 0)
		return shows;

	unsigned traits = place->verdict.traits;
	if ((traits & PATH_PINNED) &&
	    ((traits & PATH_MOUNT_POINT) || !shows || !S_ISDIR(place->status.st_mode))) {
		stand_in(tree, place);
		return 0;
	}
	return shows && !(traits & PATH_HIDDEN) ? 0 : -ENOENT;
}

int place_look_at_path(struct tree *tree, const char *path, struct place *out)
{
	int r = place_at(tree, path, out);

	return r < 0 ? r : place_look(tree, out);
}

int place_look_at_child(struct tree *tree, const struct place *directory, const char *name,
			struct place *out)
{
	int r = place_of_child(tree, directory, name, out);

	return r < 0 ? r : place_look(tree, out);
}

int place_look_at_node(struct tree *tree, const struct node *node, struct place *out)
{
	int r = place_of_node(tree, node, out);
	if (r == 0)
		r = place_look(tree, out);
	if (r == 0 && (out->inode != node->inode || (out->status.st_mode & S_IFMT) != node->type))
		return -ESTALE;
	return r == -ENOENT ? -ESTALE : r;
}
