/*
 * Rolling back across an apply or an undo.
 *
 * A checkpoint has the layer, and not the base. Host edits therefore show through it, as they
 * should, but so would what this sandbox has since delivered to the host. So each delivery leaves
 * the version that it replaced and the one that it brought. A rollback puts the first wherever the
 * checkpoint showed the base, and makes the second the original, which the next apply merges from.
 * All of this works on records alone, since a reader does it too.
 */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/catch_up.h"
#include "fs/tree/steps.h"

enum {
	KEPT_FLAGS = ORIGINAL_COVERED | ORIGINAL_SAVED,
};

/* The inode at @path, or NULL. */
static const struct inode *inode_at(struct tree *tree, const char *path)
{
	const struct entry *entry;
	const char *rest;

	return tree_find_deepest(tree, path, &entry, &rest) == 0 && entry && !*rest ? entry->inode
										    : NULL;
}

static void put_delivery(struct tree *tree, struct original_record over,
			 struct original_record version)
{
	upper_put(tree->upper, &(struct record){ RECORD_DELIVERED_OVER, .original = over });
	upper_put(tree->upper, &(struct record){ RECORD_DELIVERED, .original = version });
}

static struct original_record present_version(const struct inode *inode, const char *path)
{
	if (!inode)
		return (struct original_record){ .path = path };

	const struct inode_record *file = &inode->record;
	bool has_bytes = !S_ISDIR(file->mode) && !inode_has(inode, INODE_BORROWED);
	return (struct original_record){ .path = path,
					 .flags = has_bytes ? KEPT_FLAGS : 0,
					 .mode = file->mode,
					 .size = file->size,
					 .content = file->content,
					 .target = file->target };
}

/* A new directory goes to the host along with what is in it. */
static void note_new_parents(struct tree *tree, const struct inode *inode, const char *path)
{
	_cleanup_free_ char *parent = strdup(path);
	char *slash;

	while (parent && inode && inode->names && (slash = strrchr(parent, '/'))) {
		*slash = '\0';
		inode = inode->names->directory;
		if (inode_has(inode, INODE_INHERITED) || original_at(tree, parent))
			break;
		put_delivery(tree, (struct original_record){ .path = parent },
			     present_version(inode, parent));
	}
}

/* What the last delivery brought to @path. Its mode is 0 and its path NULL if there was none. */
static struct original_record last_delivered(const struct tree *tree, const char *path)
{
	const struct steps *steps = &tree->upper->index.steps;
	const struct record key = { RECORD_DELIVERED, .original.path = path };

	for (size_t i = steps->count; i-- > 0;) {
		const struct image *image = step_image(&steps->items[i], &key);
		if (image)
			return image_decode(image, NULL).original;
	}
	return (struct original_record){ 0 };
}

/* Whether the record leaves its bytes to the base, since nothing but the mode had changed. */
static bool is_mode_alone(const struct original_record *record)
{
	return S_ISREG(record->mode) && !(record->flags & KEPT_FLAGS);
}

static bool is_saved_file(const struct original_record *record)
{
	return S_ISREG(record->mode) && (record->flags & ORIGINAL_SAVED);
}

void tree_note_delivery(struct tree *tree, const char *path, const struct original_record *version)
{
	const struct original_record *original = original_at(tree, path);
	const struct inode *inode = inode_at(tree, path);
	struct original_record over =
		original ? *original : (struct original_record){ .path = path };

	if (!version && !original && (!inode || inode_has(inode, INODE_INHERITED | INODE_BORROWED)))
		return;

	/* After an undo the original was saved from a base that is already put back. */
	struct original_record last = last_delivered(tree, path);
	if (version && last.path)
		over = last;
	if (version && is_mode_alone(&last) && is_saved_file(version)) {
		over = *version;
		over.mode = last.mode;
	}

	if (inode && inode->node)
		handles_drop(tree, inode->node);
	put_delivery(tree, over, version ? *version : present_version(inode, path));
	if (!version)
		note_new_parents(tree, inode, path);
}

/* Gives @over, a mode alone, the bytes that the first delivery to replace them has saved. */
static void add_saved_bytes(const struct steps *steps, size_t position, struct record *over)
{
	for (size_t i = position + 1; i < steps->count && is_mode_alone(&over->original); i++) {
		const struct image *image = step_image(&steps->items[i], over);
		struct record later = image ? image_decode(image, NULL) : *over;

		if (is_saved_file(&later.original)) {
			later.original.mode = over->original.mode;
			*over = later;
		} else if (!is_mode_alone(&later.original)) {
			return;
		}
	}
}

int deliveries_gather(const struct steps *steps, size_t position, const struct past *past,
		      struct buffer *out)
{
	_cleanup_strv_ struct strv paths = { 0 };

	TABLE_FOREACH(struct past_item, item, &past->table)
		if (item->record.type == RECORD_DELIVERED_OVER &&
		    strv_add(&paths, item->record.original.path) < 0)
			return -ENOMEM;
	strv_sort(&paths);

	STRV_FOREACH(path, &paths) {
		const struct record *version = past_find(
			past, &(struct record){ RECORD_DELIVERED, .original.path = path });
		if (!version)
			return -EBADMSG;

		struct record over = *past_find(
			past, &(struct record){ RECORD_DELIVERED_OVER, .original.path = path });
		add_saved_bytes(steps, position, &over);
		record_encode(&over, out);
		record_encode(version, out);
	}
	return out->failed ? -ENOMEM : 0;
}

/* Adds to the frame a new inode for @version at its path, whose parent has an inode. */
static void put_version(struct tree *tree, const struct inode *directory, const char *name,
			const struct original_record *version)
{
	uint64_t id = upper_new_id(tree->upper);
	struct timespec now = time_now();
	bool borrows = S_ISREG(version->mode) && !(version->flags & ORIGINAL_SAVED);
	struct inode_record record = {
		.id = id,
		.ino = BASE_INO_LIMIT + id,
		.size = S_ISDIR(version->mode) ? 4096 : version->size,
		.content = version->content,
		.flags = INODE_OWN_MODE | (borrows ? INODE_BORROWED : INODE_UNCHARGED),
		.mode = version->mode,
		.uid = getuid(),
		.gid = getgid(),
		.atime = now,
		.mtime = time_is_zero(version->mtime) ? now : version->mtime,
		.ctime = now,
		.base_path = S_ISDIR(version->mode) ? "" : version->path,
		.target = version->target,
	};

	if (!S_ISREG(version->mode))
		record.flags = INODE_OWN_MODE;
	upper_put_inode(tree->upper, &record);
	upper_put_name(tree->upper, directory, name, id, (struct timespec){ 0 });
}

/* Gives the directory at @path an inode, or makes it. *@directory is its parent, and then it. */
static int enter_directory(struct tree *tree, const char *path, const struct inode **directory)
{
	_cleanup_info_ struct path_info info = { 0 };
	const char *name = path_basename(path);

	if (!index_entry(&tree->upper->index, *directory, name)) {
		int r = info_stat_path(tree, path, &info);
		if (r < 0 && r != -ENOENT)
			return r;
		if (r == 0 && S_ISDIR(info.status.st_mode)) {
			struct inode_record record = inode_record_of(tree, &info);

			upper_put_inode(tree->upper, &record);
			upper_put_name(tree->upper, *directory, name, record.id,
				       (struct timespec){ 0 });
		} else {
			put_version(tree, *directory, name,
				    &(struct original_record){ .mode = S_IFDIR | 0755 });
		}
		if ((r = upper_commit(tree->upper)) < 0)
			return r;
	}
	*directory = index_entry(&tree->upper->index, *directory, name)->inode;
	return S_ISDIR((*directory)->record.mode) ? 0 : -ENOTDIR;
}

/* Gives each parent of @path an inode. -ENOTDIR if one is a file. */
static int enter_parents(struct tree *tree, const char *path, const struct inode **ret)
{
	_cleanup_free_ char *copy = strdup(path);
	int r = copy ? 0 : -ENOMEM;

	*ret = tree->upper->index.root;
	for (char *slash = copy; r == 0 && (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		r = enter_directory(tree, copy, ret);
	}
	return r;
}

static int put_at_path(struct tree *tree, const struct original_record *version)
{
	const struct inode *directory;

	int r = enter_parents(tree, version->path, &directory);
	if (r == 0)
		put_version(tree, directory, path_basename(version->path), version);
	return r == -ENOTDIR ? 0 : r;
}

/* Adds to the frame an inode for what a frozen base shows at @path, which is to be covered. */
static int keep_showing(struct tree *tree, const char *path)
{
	_cleanup_info_ struct path_info info = { 0 };
	_cleanup_free_ char *target = NULL;
	const struct inode *directory = NULL;

	int r = info_stat_path(tree, path, &info);
	if (r < 0 || info.inode || !info.in_base)
		return r == -ENOENT ? 0 : r;
	if (S_ISLNK(info.status.st_mode))
		r = tree->base->ops->read_link(tree->base, info_base_path(&info), &target);
	if (r == 0)
		r = enter_parents(tree, path, &directory);
	if (r != 0)
		return r;

	struct inode_record record = inode_record_of(tree, &info);
	record.target = target;
	upper_put_inode(tree->upper, &record);
	upper_put_name(tree->upper, directory, path_basename(path), record.id,
		       (struct timespec){ 0 });
	return 0;
}

/* Adds to the frame the original that stands for what the host got. */
static void put_original(struct tree *tree, struct original_record version, bool stays_absent)
{
	bool has_bytes = version.flags & ORIGINAL_SAVED;

	if (has_bytes || (S_ISDIR(version.mode) && stays_absent) ||
	    (!version.mode && !base_is_live(tree->base))) {
		version.flags |= ORIGINAL_COVERED;
		upper_put_original(tree->upper, &version);
	} else if (original_at(tree, version.path) && !S_ISREG(version.mode)) {
		upper_drop_original(tree->upper, version.path);
	}
}

/* Adds to the frame that a borrowed file has @mode, if until now it had the base's. */
static void keep_mode(struct tree *tree, const struct inode *inode, uint32_t mode)
{
	struct inode_record record = inode->record;

	if (inode_has(inode, INODE_OWN_MODE))
		return;
	record.flags |= INODE_OWN_MODE;
	record.mode = mode;
	upper_put_inode(tree->upper, &record);
}

static int take_back(struct tree *tree, const struct original_record *over,
		     const struct original_record *version, struct strv *left_out)
{
	const struct original_record *original = original_at(tree, over->path);
	const struct inode *inode = inode_at(tree, over->path);
	bool is_covered = original && (original->flags & ORIGINAL_COVERED);
	bool borrows = inode_has(inode, INODE_BORROWED) && !is_covered &&
		       streq(inode->record.base_path, over->path);
	bool showed_base = borrows || (!inode && !is_covered);
	bool only_mode = S_ISREG(over->mode) && !(over->flags & ORIGINAL_COVERED) &&
			 S_ISREG(version->mode) && !(version->flags & ORIGINAL_SAVED);

	if (!base_is_live(tree->base)) {
		int r = keep_showing(tree, over->path);
		if (r < 0)
			return r;
	} else if (borrows && only_mode) {
		keep_mode(tree, inode, over->mode);
	} else if (showed_base && over->mode) {
		if (!S_ISDIR(over->mode) && !(over->flags & ORIGINAL_SAVED) && !only_mode)
			return strv_add(left_out, over->path);

		struct original_record file = *over;
		if (borrows && inode_has(inode, INODE_OWN_MODE))
			file.mode = (file.mode & S_IFMT) | (inode->record.mode & 07777);

		int r = put_at_path(tree, &file);
		if (r < 0)
			return r;
	}
	put_original(tree, *version, !inode && !S_ISDIR(over->mode));
	return upper_commit(tree->upper);
}

int deliveries_take_back(struct tree *tree, const struct buffer *deliveries, struct strv *left_out)
{
	const char *at = deliveries->data;
	int r = 0;

	/* Otherwise one path's original would hide a file in a renamed directory. */
	if (deliveries->size > 0)
		tree_split_moved_directories(tree);
	while (r == 0 && deliveries->size > 0 && at < deliveries->data + deliveries->size) {
		const char *end = deliveries->data + deliveries->size;
		struct record over, version;

		r = record_decode(&at, end, &over);
		if (r == 0)
			r = record_decode(&at, end, &version);
		if (r == 0)
			r = take_back(tree, &over.original, &version.original, left_out);
	}
	return r;
}
