/*
 * Three passes, each over the removals and additions that are still unpaired:
 * 1. The tree knows what a command renamed, which costs no reading.
 * 2. Files with the same hash are paired in the order of their paths.
 * 3. libgit2 rates how alike the rest are. Past a few hundred files, each new one is rated only
 *    against the removed ones whose paths end most like its own, so the time stays linear.
 */
#include "fs/change/renames.h"

#include "common/text.h"
#include "fs/change/pairs.h"
#include "fs/change/sorted.h"

enum {
	MIN_SIMILARITY = 50, /* as in git */
	MAX_RATINGS = 100000,
	MIN_NEIGHBOURS = 2, /* on each side */
	MAX_READ_SIZE = 16 << 20,
};

/* A removed or a new file. */
struct end {
	const struct change *change;
	char hash[REVISION_ID_SIZE + 1];
	struct signature *signature; /* NULL if it cannot be read */
};

struct ends {
	struct end *items;
	size_t count;
};

struct rating {
	const struct change *removed, *added;
	int percent;
	size_t distance; /* in the order of compare_endings() */
};

struct finder {
	struct tree *tree;
	const struct changes *changes;
	struct partner *partners;
	const struct git_module *git;
	struct ends removed, added;
	struct rating *ratings;
	size_t rating_count;
};

static void ends_clear(const struct finder *finder, struct ends *ends)
{
	for (size_t i = 0; i < ends->count; i++)
		if (ends->items[i].signature)
			finder->git->signature_free(ends->items[i].signature);
	free(ends->items);
}

static void finder_clear(struct finder *finder)
{
	ends_clear(finder, &finder->removed);
	ends_clear(finder, &finder->added);
	free(finder->ratings);
}

static const struct version *version_of(const struct change *change)
{
	return change->kind == SBX_ADDED ? &change->candidate->present
					 : &change->candidate->original;
}

static struct partner *partner_of(const struct finder *finder, const struct change *change)
{
	return &finder->partners[change - finder->changes->items];
}

static bool is_source(const struct change *change)
{
	return change->kind == SBX_DELETED && !change->candidate->original_lost &&
	       version_of(change)->size <= CONTENT_LOAD_LIMIT;
}

/* Nobody reads ignored output, so a file that comes from there is new to a reviewer. */
static void pair_if_free(const struct finder *finder, const struct change *removed,
			 const struct change *added, bool same_bytes)
{
	if (partner_of(finder, removed)->change || partner_of(finder, added)->change ||
	    (version_of(removed)->mode & S_IFMT) != (version_of(added)->mode & S_IFMT) ||
	    (removed->ignored_output && !added->ignored_output))
		return;
	*partner_of(finder, removed) = (struct partner){ added, same_bytes };
	*partner_of(finder, added) = (struct partner){ removed, same_bytes };
}

static int add_end(struct ends *ends, const struct change *change)
{
	if (array_grow(&ends->items, ends->count, sizeof(*ends->items)) < 0)
		return -ENOMEM;
	ends->items[ends->count++] = (struct end){ .change = change };
	return 0;
}

static int list_ends(struct finder *finder, const struct safety_check *check)
{
	const struct changes *changes = finder->changes;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < changes->count; i++)
		if (is_source(&changes->items[i]))
			r = add_end(&finder->removed, &changes->items[i]);
	for (size_t i = 0; r >= 0 && finder->removed.count > 0 && i < changes->count; i++) {
		const struct change *change = &changes->items[i];
		const char *tool = NULL;

		if (change->kind != SBX_ADDED || version_of(change)->size > CONTENT_LOAD_LIMIT)
			continue;
		r = safety_find_host_tool(check, change->path, &tool);
		if (r >= 0 && !tool)
			r = add_end(&finder->added, change);
	}
	return r;
}

static void pair_moved(const struct finder *finder)
{
	for (size_t i = 0; i < finder->added.count; i++) {
		const struct change *added = finder->added.items[i].change;
		const char *from = added->candidate->moved_from;
		const struct change *removed =
			from ? sorted_find(SORTED(finder->changes), from) : NULL;

		if (removed && is_source(removed))
			pair_if_free(finder, removed, added, false);
	}
}

/* All empty files are alike, so they are not compared. */
static void keep_comparable(const struct finder *finder, struct ends *ends)
{
	size_t kept = 0;

	for (size_t i = 0; i < ends->count; i++) {
		const struct change *change = ends->items[i].change;
		uint64_t size = version_of(change)->size;

		if (!partner_of(finder, change)->change && size > 0 && size <= MAX_READ_SIZE)
			ends->items[kept++] = ends->items[i];
	}
	ends->count = kept;
}

/* Returns whether there is anything left to pair. */
static bool narrow(struct finder *finder)
{
	keep_comparable(finder, &finder->removed);
	keep_comparable(finder, &finder->added);
	return finder->removed.count > 0 && finder->added.count > 0;
}

typedef int measure_fn(const struct git_module *git, const struct file_version *bytes,
		       struct end *end, struct sbx_error *err);

static int take_hash(const struct git_module *git, const struct file_version *bytes,
		     struct end *end, struct sbx_error *err)
{
	return git->hash(bytes, end->hash, err);
}

static int take_signature(const struct git_module *git, const struct file_version *bytes,
			  struct end *end, struct sbx_error *err)
{
	end->signature = git->signature_new(bytes);
	return end->signature ? 0 : error_oom(err);
}

static int measure_end(const struct finder *finder, measure_fn *measure, struct end *end,
		       struct sbx_error *err)
{
	_cleanup_content_ struct content content = CONTENT_INIT;
	struct file_version bytes;

	int r = content_of_version(finder->tree, version_of(end->change), &content);
	if (r >= 0)
		r = content_load(&content, &bytes);
	if (pair_unreadable_reason(r))
		return 0;
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", end->change->path);
	return measure(finder->git, &bytes, end, err);
}

static int measure_all(const struct finder *finder, measure_fn *measure, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < finder->removed.count; i++)
		r = measure_end(finder, measure, &finder->removed.items[i], err);
	for (size_t i = 0; r >= 0 && i < finder->added.count; i++)
		r = measure_end(finder, measure, &finder->added.items[i], err);
	return r;
}

static int compare_hashes(const void *left, const void *right)
{
	const struct end *a = left, *b = right;
	int order = strcmp(a->hash, b->hash);

	return order ? order : strcmp(a->change->path, b->change->path);
}

static void pair_same(struct finder *finder)
{
	struct ends *removed = &finder->removed, *added = &finder->added;

	qsort(removed->items, removed->count, sizeof(struct end), compare_hashes);
	qsort(added->items, added->count, sizeof(struct end), compare_hashes);
	for (size_t i = 0, j = 0; i < removed->count && j < added->count;) {
		int order = strcmp(removed->items[i].hash, added->items[j].hash);

		if (order == 0 && *added->items[j].hash)
			pair_if_free(finder, removed->items[i].change, added->items[j].change,
				     true);
		i += order <= 0;
		j += order >= 0;
	}
}

/* By their paths read backwards, which brings a file next to where a moved directory put it. */
static int compare_endings(const void *left, const void *right)
{
	const char *a = ((const struct end *)left)->change->path;
	const char *b = ((const struct end *)right)->change->path;
	size_t i = strlen(a), j = strlen(b);

	while (i > 0 && j > 0)
		if (a[--i] != b[--j])
			return (unsigned char)a[i] - (unsigned char)b[j];
	return (i > 0) - (j > 0);
}

/* The best first. */
static int compare_ratings(const void *left, const void *right)
{
	const struct rating *a = left, *b = right;

	if (a->percent != b->percent)
		return b->percent - a->percent;
	if (a->distance != b->distance)
		return a->distance < b->distance ? -1 : 1;
	if (a->added != b->added)
		return a->added < b->added ? -1 : 1;
	return (a->removed > b->removed) - (a->removed < b->removed);
}

/* Rates @added against the @reach removed files on each side of the position @middle. */
static int rate(struct finder *finder, const struct end *added, size_t middle, size_t reach)
{
	for (size_t i = middle > reach ? middle - reach : 0;
	     added->signature && i < middle + reach && i < finder->removed.count; i++) {
		const struct end *removed = &finder->removed.items[i];
		const struct rating rating = {
			.removed = removed->change,
			.added = added->change,
			.percent = removed->signature ? finder->git->similarity(removed->signature,
										added->signature)
						      : 0,
			.distance = i < middle ? middle - i - 1 : i - middle,
		};

		if (rating.percent < MIN_SIMILARITY)
			continue;
		if (array_grow(&finder->ratings, finder->rating_count, sizeof(rating)) < 0)
			return -ENOMEM;
		finder->ratings[finder->rating_count++] = rating;
	}
	return 0;
}

static int pair_similar(struct finder *finder)
{
	struct ends *removed = &finder->removed, *added = &finder->added;
	size_t reach = MIN_NEIGHBOURS + MAX_RATINGS / 2 / added->count, middle = 0;

	qsort(removed->items, removed->count, sizeof(struct end), compare_endings);
	qsort(added->items, added->count, sizeof(struct end), compare_endings);
	for (size_t i = 0; i < added->count; i++) {
		while (middle < removed->count &&
		       compare_endings(&removed->items[middle], &added->items[i]) < 0)
			middle++;
		if (rate(finder, &added->items[i], middle, reach) < 0)
			return -ENOMEM;
	}

	if (finder->rating_count > 0)
		qsort(finder->ratings, finder->rating_count, sizeof(struct rating),
		      compare_ratings);
	for (size_t i = 0; i < finder->rating_count; i++)
		pair_if_free(finder, finder->ratings[i].removed, finder->ratings[i].added, false);
	return 0;
}

int renames_find(struct tree *tree, const struct changes *changes, const struct safety_check *check,
		 struct partner *partners, struct sbx_error *err)
{
	_cleanup_(finder_clear) struct finder finder = { .tree = tree,
							 .changes = changes,
							 .partners = partners };

	int r = list_ends(&finder, check);
	if (r < 0)
		return error_errno(err, r, "cannot look for renames");
	pair_moved(&finder);
	if (!narrow(&finder))
		return 0;

	r = git_module_load(&finder.git, err);
	if (r >= 0)
		r = measure_all(&finder, take_hash, err);
	if (r < 0)
		return r;
	pair_same(&finder);
	if (!narrow(&finder))
		return 0;

	r = measure_all(&finder, take_signature, err);
	return r >= 0 && pair_similar(&finder) < 0 ? error_oom(err) : r;
}
