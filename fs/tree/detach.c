/*
 * Detaching: copying what renamed files and directories borrow from the base. After that every file
 * stands at its own path, so one path can be changed without regard to the others, and nothing that
 * the host does under an old name shows under the new one.
 */
#include "fs/tree/internal.h"

enum {
	/* What a renamed directory may hold, to be copied while the rename waits. */
	SMALL_NAMES_MAX = 256,
	SMALL_BYTES_MAX = 4 << 20,
};

static int detach_path(struct tree *tree, const char *path)
{
	_cleanup_place_ struct place place = { 0 };

	int r = place_look_at_path(tree, path, &place);
	if (r == 0 && place.in_base && place_is_displaced(&place))
		r = tree_take_over(tree, path);
	return r == -ENOENT ? 0 : r;
}

static int cut_source(struct tree *tree, const char *path)
{
	_cleanup_place_ struct place place = { 0 };

	int r = place_look_at_path(tree, path, &place);
	if (r < 0 || !place.inode || !S_ISDIR(place.status.st_mode) || !place_is_displaced(&place))
		return r == -ENOENT ? 0 : r;

	struct inode_record record = record_for(tree, &place);
	record.flags = INODE_OWN_MODE;
	record.source = "";
	upper_put_inode(tree->upper, &record);
	if (place.in_base)
		original_cover_directory(tree, place_source(&place), place.base.st_mode, false);
	return 0;
}

/* Adds to the frame, all at once: a directory's source says where those in it have theirs. */
static int cut_sources(struct tree *tree, const struct strv *paths)
{
	STRV_FOREACH(path, paths) {
		int r = cut_source(tree, path);
		if (r < 0) {
			upper_abandon(tree->upper);
			return r;
		}
	}
	return 0;
}

/* What a renamed directory holds. */
struct passengers {
	struct strv *paths;
	uint64_t bytes;
};

static int add_passenger(struct tree *tree, const struct place *place, void *data)
{
	struct passengers *passengers = data;
	bool borrows = place->in_base && S_ISREG(place->status.st_mode);
	uint64_t size = borrows ? (uint64_t)place->status.st_size : 0;

	passengers->bytes += size;
	if (size > MOVE_COPY_MAX || passengers->bytes > SMALL_BYTES_MAX ||
	    passengers->paths->count > SMALL_NAMES_MAX || (place->verdict.traits & PATH_GIT))
		return -E2BIG;
	return place_add_path(tree, place, passengers->paths);
}

int tree_detach_small(struct tree *tree, const char *directory)
{
	_cleanup_strv_ struct strv paths = { 0 };
	struct passengers passengers = { &paths, 0 };
	_cleanup_place_ struct place place = { 0 };

	int r = place_look_at_path(tree, directory, &place);
	if (r < 0 || !place.in_base || !place_is_displaced(&place))
		return r;

	r = add_passenger(tree, &place, &passengers);
	if (r >= 0)
		r = place_walk(tree, directory, add_passenger, &passengers);
	for (size_t i = 0; r == 0 && i < paths.count; i++)
		r = detach_path(tree, paths.items[i]);
	if (r == 0)
		r = cut_sources(tree, &paths);
	return r < 0 ? r : upper_commit(tree->upper);
}

int tree_detach(struct tree *tree, struct sbx_error *err)
{
	_cleanup_strv_ struct strv paths = { 0 };

	tree->unruled = true;
	tree_rest(tree);
	if (tree->detached)
		return 0;

	int r = tree_own_paths(tree, &paths);
	for (size_t i = 0; r == 0 && i < paths.count; i++)
		if ((r = detach_path(tree, paths.items[i])) < 0)
			return error_errno(err, r, "cannot copy the renamed '%s'", paths.items[i]);
	if (r == 0)
		r = cut_sources(tree, &paths);
	TABLE_FOREACH(struct original, original, &tree->upper->index.originals)
		if (r == 0 && (original->is.flags & ORIGINAL_MOVED))
			original_cover_directory(tree, original->is.path, original->is.mode, false);
	if (r == 0)
		r = upper_commit(tree->upper);
	if (r < 0)
		return error_errno(err, r, "cannot copy what was renamed");

	tree->detached = true;
	return 0;
}
