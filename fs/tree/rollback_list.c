/* What a small rollback changed, found from the paths that it touched and not from the layer. */
#include "fs/tree/steps.h"

enum {
	LISTED_PATHS_MAX = 1000,
};

/* Also adds what is in each directory that @past has under another name, or not at all. */
static int add_all_paths(struct tree *tree, const struct past *past, struct strv *out)
{
	const struct index *index = &tree->upper->index;
	_cleanup_strv_ struct strv directories = { 0 };

	int r = add_paths_of_past(tree, past, out);
	TABLE_FOREACH(struct past_item, item, &past->table) {
		const struct name_record *name = &item->record.name;
		const struct entry *entry =
			item->record.type != RECORD_NAME
				? NULL
				: index_entry(index, index_inode(index, name->directory),
					      name->name);

		if (r >= 0 && entry && entry->inode->record.id != name->inode &&
		    S_ISDIR(entry->inode->record.mode) && !inode_is_scaffold(&entry->inode->record))
			r = add_path_of_name(tree, name->directory, name->name, &directories);
	}
	STRV_FOREACH(directory, &directories)
		if (r >= 0 && out->count <= LISTED_PATHS_MAX)
			r = tree_walk(tree, directory, visit_add_path, out);
	return r < 0 ? r : out->count > LISTED_PATHS_MAX ? -E2BIG : 0;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct candidate *)a)->path, ((const struct candidate *)b)->path);
}

/* Adds the paths that @out lacks. With @find, each gets what it shows as its original. */
static int add_candidates(struct tree *tree, const struct past *past, bool find,
			  struct candidates *out)
{
	_cleanup_strv_ struct strv paths = { 0 };
	size_t known = out->count;

	int r = past->table.count > LISTED_PATHS_MAX ? -E2BIG : add_all_paths(tree, past, &paths);
	strv_sort_unique(&paths);
	for (size_t i = 0; r == 0 && i < paths.count; i++) {
		struct candidate key = { .path = paths.items[i] };

		if (rules_in_git_dir(tree->rules, key.path) ||
		    (known > 0 && bsearch(&key, out->items, known, sizeof(key), compare_paths)))
			continue;
		if (array_grow(&out->items, out->count, sizeof(key)) < 0 ||
		    !(key.path = strdup(key.path)))
			return -ENOMEM;
		out->items[out->count++] = key;
		if (find)
			r = tree_find(tree, TREE_MERGED, key.path,
				      &out->items[out->count - 1].original);
	}
	if (out->count > 0)
		qsort(out->items, out->count, sizeof(*out->items), compare_paths);
	return r;
}

int rollback_list_begin(struct tree *tree, size_t position, struct candidates *out)
{
	_cleanup_(past_clear) struct past past = { 0 };

	int r = past_gather(&tree->upper->index.steps, position, &past);
	return r < 0 ? r : add_candidates(tree, &past, true, out);
}

static bool is_file(const struct version *version)
{
	return S_ISREG(version->mode) || S_ISLNK(version->mode);
}

static bool files_differ(struct tree *tree, const struct version *a, const struct version *b)
{
	_cleanup_blob_ struct blob left = BLOB_INIT, right = BLOB_INIT;

	if (((a->mode ^ b->mode) & (S_IFMT | S_IXUSR)) || a->size != b->size)
		return true;
	if (a->content && a->content == b->content)
		return false;
	return tree_open_version(tree, a, &left) < 0 || tree_open_version(tree, b, &right) < 0 ||
	       blob_equal(&left, &right) != 1;
}

static char kind_of_change(const struct candidate *file)
{
	if (!is_file(&file->original))
		return 'A';
	if (!is_file(&file->present))
		return 'D';
	return (file->original.mode ^ file->present.mode) & S_IFMT ? 'T' : 'M';
}

int rollback_list_finish(struct tree *tree, struct candidates *touched, struct strv *out)
{
	_cleanup_(past_clear) struct past past = { 0 };

	int r = past_gather(&tree->upper->index.steps, checkpoint_latest(tree), &past);
	if (r == 0)
		r = add_candidates(tree, &past, false, touched);
	for (size_t i = 0; r == 0 && i < touched->count; i++) {
		struct candidate *file = &touched->items[i];

		r = tree_find(tree, TREE_MERGED, file->path, &file->present);
		bool had = is_file(&file->original), has = is_file(&file->present);
		if (r == 0 &&
		    (had != has || (had && files_differ(tree, &file->original, &file->present))))
			r = strv_addf(out, "%c%s", kind_of_change(file), file->path);
	}
	return r;
}
