/* The paths that differ between two checkpoints or sandboxes, found from the changes of each. */
#include "common/text.h"
#include "fs/tree/steps.h"

static bool is_same_version(const struct version *a, const struct version *b)
{
	return a->mode == b->mode &&
	       (!a->mode || S_ISDIR(a->mode) ||
		(a->content == b->content && a->size == b->size &&
		 time_compare(a->ctime, b->ctime) == 0 && streq_or_null(a->target, b->target) &&
		 streq_or_null(a->base_path, b->base_path)));
}

static struct version take_version(struct version *version)
{
	struct version taken = *version;

	*version = (struct version){ 0 };
	return taken;
}

/* Turns @earlier into the change from its version to that of @later, which may be NULL. */
static int join(struct tree *until, struct candidate *earlier, struct candidate *later)
{
	struct version before = take_version(&earlier->present);
	bool moved_since = later && !streq_or_null(earlier->moved_from, later->moved_from);

	free(earlier->moved_from);
	earlier->moved_from = moved_since ? TAKE_PTR(later->moved_from) : NULL;
	earlier->original_lost = earlier->original_unread = false;
	version_clear(&earlier->original);
	earlier->original = before;
	if (!later)
		return tree_find(until, TREE_MERGED, earlier->path, &earlier->present);
	earlier->present = take_version(&later->present);
	return 0;
}

/* Moves @candidate to @out, unless its versions are the same. */
static int keep(struct candidate *candidate, struct candidates *out)
{
	if (is_same_version(&candidate->present, &candidate->original))
		return 0;
	if (array_grow(&out->items, out->count, sizeof(*out->items)) < 0)
		return -ENOMEM;
	out->items[out->count++] = *candidate;
	*candidate = (struct candidate){ 0 };
	return 0;
}

/* As strcmp() for the next path of each list. A list that has ended comes last. */
static int order_at(const struct candidates *a, size_t i, const struct candidates *b, size_t j)
{
	if (i == a->count || j == b->count)
		return i == a->count ? 1 : -1;
	return strcmp(a->items[i].path, b->items[j].path);
}

int tree_candidates_between(struct tree *since, struct tree *until, struct candidates *ret,
			    struct sbx_error *err)
{
	_cleanup_(candidates_clear) struct candidates earlier = { 0 }, later = { 0 }, out = { 0 };

	int r = tree_candidates(since, &earlier, err);
	if (r >= 0)
		r = tree_candidates(until, &later, err);
	if (r < 0)
		return r;

	for (size_t i = 0, j = 0; r >= 0 && (i < earlier.count || j < later.count);) {
		int order = order_at(&earlier, i, &later, j);

		/* A path that only the later one has changed was then as its original is. */
		if (order > 0) {
			r = keep(&later.items[j++], &out);
			continue;
		}
		r = join(until, &earlier.items[i], order ? NULL : &later.items[j++]);
		if (r >= 0)
			r = keep(&earlier.items[i++], &out);
	}
	if (r < 0)
		return error_errno(err, r, "cannot compare the checkpoints");

	*ret = out;
	out = (struct candidates){ 0 };
	return 0;
}

/* @theirs or @ours may be NULL: that sandbox shows the base there. */
static int add_against(struct tree *other, struct tree *tree, struct candidate *theirs,
		       struct candidate *ours, struct candidates *out)
{
	struct candidate *either = ours ? ours : theirs;

	if (!either)
		return 0;
	if (array_grow(&out->items, out->count, sizeof(*out->items)) < 0)
		return -ENOMEM;

	struct candidate *both = &out->items[out->count++];
	int r = 0;

	*both = (struct candidate){ .path = TAKE_PTR(either->path), .in_git = either->in_git };
	if (ours)
		both->present = take_version(&ours->present);
	else
		r = tree_find(tree, TREE_MERGED, both->path, &both->present);
	if (theirs)
		both->original = take_version(&theirs->present);
	else
		r = tree_find(other, TREE_MERGED, both->path, &both->original);
	both->original.tree = other;
	return r;
}

int tree_candidates_against(struct tree *other, struct tree *tree, struct candidates *ret,
			    struct sbx_error *err)
{
	_cleanup_(candidates_clear) struct candidates theirs = { 0 }, ours = { 0 }, out = { 0 };

	int r = tree_candidates(other, &theirs, err);
	if (r >= 0)
		r = tree_candidates(tree, &ours, err);
	if (r < 0)
		return r;

	for (size_t i = 0, j = 0; r >= 0 && (i < theirs.count || j < ours.count);) {
		int order = order_at(&theirs, i, &ours, j);

		r = add_against(other, tree, order <= 0 ? &theirs.items[i++] : NULL,
				order >= 0 ? &ours.items[j++] : NULL, &out);
	}
	if (r < 0)
		return error_errno(err, r, "cannot compare the sandboxes");

	*ret = out;
	out = (struct candidates){ 0 };
	return 0;
}
