/*
 * Ignored output is what git would ignore, with these exceptions, in this order:
 * 1. A file that a listed file was moved to is listed, or apply would deliver only the removal.
 * 2. A removal that is in the way of a listed file is listed.
 * 3. A new directory that holds nothing listed counts as a whole, and only there can a .gitignore
 *    hide itself. So a rule that hides anything in an older directory is always listed.
 */
#include "fs/change/ignored_output.h"

#include <string.h>

#include "common/clock.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/change/content.h"
#include "fs/change/sorted.h"

enum {
	/* How many files of its size a removed file is compared with, the likeliest first. */
	MAX_COMPARISONS = 16,
};

/* The files that the sandbox wrote, in the order of compare_written(). */
struct written_files {
	struct written_file {
		uint64_t size;
		const char *name;
		struct change *change;
		bool taken; /* it is where a removed file went */
	} * items;
	size_t count;
};

/* By size, then by name. */
static int compare_written(const void *left, const void *right)
{
	const struct written_file *a = left, *b = right;

	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return strcmp(a->name, b->name);
}

static size_t first_written(const struct written_files *files, uint64_t size, const char *name)
{
	const struct written_file key = { .size = size, .name = name };
	size_t low = 0, high = files->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_written(&files->items[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* All empty files are alike, so one of those must also have kept its time, as a rename does. */
static int is_copy_of(struct tree *tree, const struct version *copy, const struct version *original)
{
	_cleanup_content_ struct content a = CONTENT_INIT, b = CONTENT_INIT;

	if ((copy->mode & S_IFMT) != (original->mode & S_IFMT))
		return 0;
	if (original->size == 0)
		return time_compare(copy->mtime, original->mtime) == 0;

	int r = content_of_version(tree, original, &a);
	if (r >= 0)
		r = content_of_version(tree, copy, &b);
	if (r >= 0)
		r = blob_equal(&a.bytes, &b.bytes);
	return r == -ESTALE || r == -EACCES ? 0 : r;
}

/* Lists a file called @name ("": anything) that has the bytes of @original. 1 if there is one. */
static int list_copy_called(struct tree *tree, const struct written_files *files,
			    const struct version *original, const char *name)
{
	size_t compared = 0;

	for (size_t i = first_written(files, original->size, name);
	     i < files->count && compared < MAX_COMPARISONS; i++) {
		struct written_file *file = &files->items[i];

		if (file->size != original->size || (*name && !streq(file->name, name)))
			break;
		if (file->taken)
			continue;

		int r = is_copy_of(tree, &file->change->candidate->present, original);
		if (r > 0) {
			file->taken = true;
			file->change->ignored_output = false;
		}
		if (r != 0)
			return r;
		compared++;
	}
	return 0;
}

static int list_copy(struct tree *tree, const struct written_files *files,
		     const struct change *removed)
{
	const struct version *original = &removed->candidate->original;

	int r = list_copy_called(tree, files, original, path_basename(removed->path));
	return r != 0 ? r : list_copy_called(tree, files, original, "");
}

static int gather_written(struct changes *changes, bool ignored, struct written_files *out)
{
	out->items = calloc(changes->count, sizeof(*out->items));
	if (!out->items)
		return -ENOMEM;

	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];

		if (change->kind != SBX_DELETED && change->ignored_output == ignored)
			out->items[out->count++] = (struct written_file){
				.size = change->candidate->present.size,
				.name = path_basename(change->path),
				.change = change,
			};
	}
	qsort(out->items, out->count, sizeof(*out->items), compare_written);
	return 0;
}

static void written_files_clear(struct written_files *files)
{
	free(files->items);
}

/*
 * Finds the moves that were no rename, such as a copy and a removal. If a removed file lives on
 * in a listed one, a copy of it that a build made stays ignored.
 */
static int list_copies_of_removed(struct tree *tree, struct changes *changes)
{
	_cleanup_(written_files_clear) struct written_files ignored = { 0 }, listed = { 0 };

	int r = gather_written(changes, true, &ignored);
	if (r < 0 || ignored.count == 0)
		return r;

	r = gather_written(changes, false, &listed);
	for (size_t i = 0; r >= 0 && i < changes->count; i++) {
		const struct change *change = &changes->items[i];

		if (change->kind != SBX_DELETED || change->ignored_output)
			continue;
		r = list_copy(tree, &listed, change);
		if (r == 0)
			r = list_copy(tree, &ignored, change);
	}
	return r;
}

static void list_renamed(struct changes *changes)
{
	for (size_t i = 0; i < changes->count; i++) {
		const char *from = changes->items[i].candidate->moved_from;
		const struct change *source = from ? sorted_find(SORTED(changes), from) : NULL;

		if (source && !source->ignored_output)
			changes->items[i].ignored_output = false;
	}
}

/*
 * A new file can only be applied along with the removal of what was in its way: a file where it
 * needs a parent, or the files of a directory at its own path.
 */
static void list_removals_in_the_way(const struct pathspec *pathspec, struct changes *changes)
{
	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];
		struct sorted_range below = sorted_below(SORTED(changes), change->path);

		for (size_t k = below.first; k < below.end; k++) {
			bool is_added = change->kind == SBX_ADDED;
			struct change *added = is_added ? change : &changes->items[k];
			struct change *removed = is_added ? &changes->items[k] : change;

			if (added->kind == SBX_ADDED && !added->ignored_output &&
			    pathspec_match(pathspec, added->path))
				removed->ignored_output = false;
		}
	}
}

/* @listed_before has, for each index, how many listed changes come before it. */
static void mark_new_directory(struct changes *changes, const size_t *listed_before,
			       const char *directory)
{
	struct sorted_range below = sorted_below(SORTED(changes), directory);
	size_t size = strlen(directory) + 1;

	if (below.first == below.end || listed_before[below.first] != listed_before[below.end])
		return;
	/* A directory above it is already ignored output. */
	if (changes->items[below.first].top_size < size)
		return;
	for (size_t i = below.first; i < below.end; i++) {
		changes->items[i].ignored_output = true;
		changes->items[i].top_size = size;
	}
}

static int mark_new_directories(struct changes *changes, const struct ignore_query *queries)
{
	_cleanup_free_ size_t *listed_before = calloc(changes->count + 1, sizeof(size_t));
	if (!listed_before)
		return -ENOMEM;

	for (size_t i = 0; i < changes->count; i++)
		listed_before[i + 1] = listed_before[i] + (!changes->items[i].ignored_output &&
							   !queries[i].ignores_itself);
	for (size_t i = 0; i < changes->candidates.count; i++) {
		const struct candidate *candidate = &changes->candidates.items[i];

		if (S_ISDIR(candidate->present.mode) && !S_ISDIR(candidate->original.mode))
			mark_new_directory(changes, listed_before, candidate->path);
	}
	return 0;
}

int ignored_output_mark(struct tree *tree, const struct change_selection *selection,
			struct changes *changes, struct sbx_error *err)
{
	_cleanup_free_ struct ignore_query *queries = calloc(changes->count, sizeof(*queries));
	if (!queries)
		return error_oom(err);

	for (size_t i = 0; i < changes->count; i++)
		queries[i].path = changes->items[i].path;
	int r = ignore_match(tree, TREE_MERGED, selection->ignore, queries, changes->count, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < changes->count; i++) {
		changes->items[i].ignored_output = queries[i].ignored;
		changes->items[i].python_cache = queries[i].python_cache;
		changes->items[i].top_size = queries[i].top_size;
	}
	list_renamed(changes);
	r = list_copies_of_removed(tree, changes);
	if (r < 0)
		return error_errno(err, r,
				   "cannot look for files that were moved to ignored paths");
	list_removals_in_the_way(selection->pathspec, changes);
	return mark_new_directories(changes, queries) < 0 ? error_oom(err) : 0;
}
