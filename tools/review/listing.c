/* Folding a review's files into rows, and choosing among them. */
#include "tools/review/listing.h"

#include "common/text.h"

/* A file that may fold, with those that have the same two directories. */
struct member {
	size_t file;
	const char *old_path, *path;
	int old_size, new_size;
};

/* A file that a host tool runs never folds, so that it stays in plain sight. */
static bool find_directories(const struct sbx_file *file, struct member *member)
{
	const char *slash = strchr(file->path, '/');

	member->path = file->path;
	member->old_path = file->only_renamed ? file->old_path : "";
	if (file->run_by)
		return false;
	if (!file->only_renamed) {
		member->new_size = slash ? (int)(slash + 1 - file->path) : 0;
		return file->ignored && slash;
	}

	bool found = false;
	size_t old = strlen(file->old_path), new = strlen(file->path);
	while (old > 0 && new > 0 && file->old_path[--old] == file->path[--new]) {
		if ((old > 0 && file->old_path[old - 1] != '/') ||
		    (new > 0 && file->path[new - 1] != '/'))
			continue;
		member->old_size = (int)old;
		member->new_size = (int)new;
		found = true;
	}
	return found;
}

static int compare_directories(const struct member *a, const struct member *b)
{
	return a->new_size - b->new_size ?: a->old_size - b->old_size ?:
	       !*a->old_path - !*b->old_path ?:
	       memcmp(a->path, b->path, (size_t)a->new_size) ?:
	       memcmp(a->old_path, b->old_path, (size_t)a->old_size);
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return compare_directories(a, b) ?: (a->file > b->file) - (a->file < b->file);
}

static void add_file(struct listing *listing, size_t file, size_t fold)
{
	listing->entries[listing->entry_count++] = (struct entry){ .file = file, .fold = fold };
}

/* Adds @first and those of its directories that follow it before @end: as a fold, unless alone. */
static void add_members(struct listing *listing, const struct member *first,
			const struct member *end)
{
	size_t count = 1, fold = NO_INDEX;

	while (first + count < end && compare_directories(first, first + count) == 0)
		count++;
	if (count > 1) {
		fold = listing->entry_count++;
		listing->entries[fold] = (struct entry){
			.file = first->file,
			.members = count,
			.fold = NO_INDEX,
			.old_size = first->old_size,
			.new_size = first->new_size,
		};
	}
	for (size_t i = 0; i < count; i++)
		add_file(listing, first[i].file, fold);
}

/* The order is that of the paths, with each fold in the place of its first file. */
static int make_entries(struct listing *listing, size_t files)
{
	_cleanup_free_ struct member *members = calloc(files + 1, sizeof(*members));
	_cleanup_free_ size_t *member_of = calloc(files + 1, sizeof(*member_of));
	size_t count = 0;

	if (!members || !member_of)
		return -ENOMEM;
	for (size_t file = 0; file < files; file++) {
		members[count] = (struct member){ .file = file };
		member_of[file] = NO_INDEX;
		count += find_directories(listing_file(listing, file), &members[count]);
	}
	qsort(members, count, sizeof(*members), compare_members);
	for (size_t i = 0; i < count; i++)
		member_of[members[i].file] = i;

	for (size_t file = 0; file < files; file++) {
		const size_t i = member_of[file];

		if (i == NO_INDEX)
			add_file(listing, file, NO_INDEX);
		else if (i == 0 || compare_directories(&members[i - 1], &members[i]) != 0)
			add_members(listing, &members[i], members + count);
	}
	return 0;
}

void listing_find_rows(struct listing *listing)
{
	listing->scroll.count = 0;
	for (size_t i = 0; i < listing->entry_count; i++) {
		listing->rows[listing->scroll.count++] = i;
		if (!listing->entries[i].open)
			i += listing->entries[i].members;
	}
}

/* @out has only its review. A failure clears it. */
static int fill(struct listing *out, struct sbx_error *err)
{
	const size_t files = listing_count(out), most_entries = files + files / 2 + 1;

	out->readings = calloc(files + 1, sizeof(*out->readings));
	out->entries = calloc(most_entries, sizeof(*out->entries));
	out->rows = calloc(most_entries, sizeof(*out->rows));
	if (!out->readings || !out->entries || !out->rows || make_entries(out, files) < 0) {
		listing_clear(out);
		return error_oom(err);
	}

	listing_find_rows(out);
	for (size_t row = out->scroll.count; row-- > 0;)
		if (out->entries[out->rows[row]].members == 0)
			out->scroll.cursor = row;
	return 0;
}

int listing_open(struct sbx_sandbox *sandbox, int64_t since, int64_t until, unsigned flags,
		 struct listing *out, struct sbx_error *err)
{
	out->read_only = since != SBX_NO_CHECKPOINT;

	int r = sbx_review_open(sandbox, since, until, NULL, flags, &out->review, err);
	return r < 0 ? r : fill(out, err);
}

bool listing_may_have_renames(const struct listing *listing)
{
	bool added = false, deleted = false;

	for (size_t file = 0; file < listing_count(listing); file++) {
		added |= listing_file(listing, file)->kind == SBX_ADDED;
		deleted |= listing_file(listing, file)->kind == SBX_DELETED;
	}
	return added && deleted;
}

static void clear_rows(struct listing *listing)
{
	for (size_t i = 0; listing->readings && i < listing_count(listing); i++)
		free(listing->readings[i].digest);
	free(listing->readings);
	free(listing->entries);
	free(listing->rows);
	*listing = (struct listing){ .review = listing->review, .read_only = listing->read_only };
}

int listing_find_renames(struct listing *listing, struct sbx_error *err)
{
	clear_rows(listing);

	int r = sbx_review_find_renames(listing->review, err);
	if (r < 0)
		listing_clear(listing);
	return r < 0 ? r : fill(listing, err);
}

void listing_clear(struct listing *listing)
{
	clear_rows(listing);
	sbx_review_free(listing->review);
	*listing = (struct listing){ 0 };
}

const struct entry *listing_cursor(const struct listing *listing)
{
	return listing->scroll.count ? &listing->entries[listing->rows[listing->scroll.cursor]]
				     : NULL;
}

size_t listing_find(const struct listing *listing, const char *path)
{
	for (size_t low = 0, high = listing_count(listing); low < high;) {
		size_t middle = low + (high - low) / 2;
		int order = strcmp(listing_file(listing, middle)->path, path);

		if (order == 0)
			return middle;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return NO_INDEX;
}

void listing_go_to(struct listing *listing, size_t index)
{
	if (listing->entries[index].fold != NO_INDEX)
		listing->entries[listing->entries[index].fold].open = true;
	listing_find_rows(listing);
	for (listing->scroll.cursor = 0; listing->rows[listing->scroll.cursor] != index;)
		listing->scroll.cursor++;
}

void listing_set_open(struct listing *listing, size_t index, bool open)
{
	listing->entries[index].open = open;
	listing_go_to(listing, index);
}

int listing_load(struct listing *listing, size_t file, struct sbx_error *err)
{
	struct reading *reading = &listing->readings[file];

	int r = sbx_review_load(listing->review, file, err);
	if (r >= 0 && reading->digest)
		reading->changed |=
			!streq(reading->digest, sbx_review_digest(listing->review, file) ?: "");
	return r;
}

static enum sbx_chosen share(size_t chosen, size_t all)
{
	if (chosen == 0)
		return SBX_CHOSEN_NONE;
	return chosen == all ? SBX_CHOSEN_ALL : SBX_CHOSEN_SOME;
}

enum sbx_chosen listing_chosen(const struct listing *listing, const struct entry *entry)
{
	const enum sbx_chosen first = listing_file(listing, entry->file)->chosen;

	for (size_t i = 1; i <= entry->members; i++)
		if (listing_file(listing, entry[i].file)->chosen != first)
			return SBX_CHOSEN_SOME;
	return first;
}

void listing_choose(struct listing *listing, const struct entry *entry, bool chosen)
{
	for (size_t i = 0; i <= entry->members; i++)
		sbx_review_choose_file(listing->review, entry[i].file, chosen);
}

void listing_choose_all(struct listing *listing, bool chosen)
{
	for (size_t file = 0; file < listing_count(listing); file++)
		sbx_review_choose_file(listing->review, file, chosen);
}

size_t listing_count_chosen(const struct listing *listing)
{
	size_t count = 0;

	for (size_t file = 0; file < listing_count(listing); file++)
		count += listing_file(listing, file)->chosen != SBX_CHOSEN_NONE;
	return count;
}

enum sbx_chosen listing_hunk_chosen(const struct listing *listing, size_t file, size_t hunk)
{
	const struct sbx_hunk *lines = sbx_review_hunk(listing->review, file, hunk);
	size_t changed = 0, chosen = 0;

	for (size_t i = 0; i < lines->count; i++) {
		const struct sbx_line *line =
			sbx_review_line(listing->review, file, lines->first + i);

		changed += line->kind != SBX_LINE_CONTEXT;
		chosen += line->chosen;
	}
	return share(chosen, changed);
}
