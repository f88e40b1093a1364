/* Matching files by path, and hunks by their place in the original and their lines. */
#include "tools/review/carry.h"

#include "common/text.h"

/* One file, in two reviews. */
struct versions {
	struct sbx_review *old, *new;
	size_t old_file, new_file;
};

static bool same_stamp(const struct sbx_file *a, const struct sbx_file *b)
{
	return a->stamp == b->stamp && a->kind == b->kind && a->ignored == b->ignored &&
	       streq(a->path, b->path) && streq(a->old_path ?: "", b->old_path ?: "");
}

static bool same_left_out(const struct listing *old, const struct listing *new)
{
	const struct sbx_changes *a = sbx_review_left_out(old->review);
	const struct sbx_changes *b = sbx_review_left_out(new->review);
	const char *path;

	for (size_t i = 0; (path = sbx_changes_ignored_path(a, i)); i++)
		if (!streq(path, sbx_changes_ignored_path(b, i) ?: ""))
			return false;
	return sbx_changes_ignored(a) == sbx_changes_ignored(b);
}

bool carry_is_needless(const struct listing *old, const struct listing *new)
{
	if (listing_count(old) != listing_count(new) || !same_left_out(old, new))
		return false;
	for (size_t file = 0; file < listing_count(old); file++)
		if (!same_stamp(listing_file(old, file), listing_file(new, file)))
			return false;
	return true;
}

/* The same lines mean something else in a symlink, a program, or a file from another place. */
static bool same_nature(const struct versions *file)
{
	const struct sbx_file *a = sbx_review_file(file->old, file->old_file);
	const struct sbx_file *b = sbx_review_file(file->new, file->new_file);

	return a->new_mode == b->new_mode && streq(a->old_path ?: "", b->old_path ?: "");
}

/* The words of a note do not tell one binary file from another, so a note never matches. */
static bool same_hunk(const struct versions *file, const struct sbx_hunk *old,
		      const struct sbx_hunk *new)
{
	if (old->count != new->count)
		return false;
	for (size_t i = 0; i < old->count; i++) {
		const struct sbx_line *a =
			sbx_review_line(file->old, file->old_file, old->first + i);
		const struct sbx_line *b =
			sbx_review_line(file->new, file->new_file, new->first + i);

		if (a->kind == SBX_LINE_NOTE || a->kind != b->kind || a->size != b->size ||
		    a->old_number != b->old_number || a->no_newline != b->no_newline ||
		    memcmp(a->text, b->text, a->size) != 0)
			return false;
	}
	return true;
}

/* Chooses in @new, which may be NULL, what is chosen in @old. Returns whether anything is. */
static bool copy_choices(const struct versions *file, const struct sbx_hunk *old,
			 const struct sbx_hunk *new)
{
	bool any = false;

	for (size_t i = 0; i < old->count; i++) {
		if (!sbx_review_line(file->old, file->old_file, old->first + i)->chosen)
			continue;
		any = true;
		if (new)
			sbx_review_choose_lines(file->new, file->new_file, new->first + i, 1, true);
	}
	return any;
}

static size_t start_of(const struct sbx_review *review, size_t file, const struct sbx_hunk *hunk)
{
	return sbx_review_line(review, file, hunk->first)->old_number;
}

/* Returns whether a choice was lost. */
static bool carry_hunks(const struct versions *file, bool identical)
{
	const struct sbx_hunk *old, *new;
	bool lost = false;

	for (size_t i = 0, next = 0; (old = sbx_review_hunk(file->old, file->old_file, i)); i++) {
		const size_t start = start_of(file->old, file->old_file, old);
		const struct sbx_hunk *match = NULL;

		for (size_t j = next;
		     !match && (new = sbx_review_hunk(file->new, file->new_file, j)) &&
		     start_of(file->new, file->new_file, new) <= start;
		     j++) {
			if (identical ? i == j : same_nature(file) && same_hunk(file, old, new))
				match = new;
			if (match || start_of(file->new, file->new_file, new) < start)
				next = j + 1;
		}
		lost |= copy_choices(file, old, match) && !match;
	}
	return lost;
}

/* Returns 1 if a choice was lost. */
static int carry_file(const struct listing *old, size_t old_file, struct listing *new,
		      size_t new_file, struct sbx_error *err)
{
	const struct versions file = { old->review, new->review, old_file, new_file };
	const struct sbx_file *before = listing_file(old, old_file);
	const bool written = !same_stamp(before, listing_file(new, new_file));
	const char *digest = sbx_review_digest(old->review, old_file);
	const struct reading *reading = &old->readings[old_file];

	new->readings[new_file].changed = reading->changed;
	if (reading->digest && text_replace(&new->readings[new_file].digest, reading->digest) < 0)
		return error_oom(err);

	const bool compares_hunks = before->chosen != SBX_CHOSEN_NONE && digest;
	if (compares_hunks || (written && reading->digest)) {
		int r = listing_load(new, new_file, err);
		if (r < 0)
			return r;
	}
	if (compares_hunks)
		return carry_hunks(&file,
				   streq(digest, sbx_review_digest(new->review, new_file) ?: ""));

	sbx_review_unload(new->review, new_file);
	if (before->chosen == SBX_CHOSEN_ALL && !written)
		sbx_review_choose_file(new->review, new_file, true);
	return before->chosen != listing_file(new, new_file)->chosen;
}

/* The entry of @new for that of @old, or NO_INDEX. A fold is known by any of its files. */
static size_t find_entry(const struct listing *old, const struct entry *entry,
			 const struct listing *new, const size_t *entry_of)
{
	for (size_t i = 0; i <= entry->members; i++) {
		size_t file = listing_find(new, listing_file(old, entry[i].file)->path);

		if (file != NO_INDEX)
			return entry->members ? new->entries[entry_of[file]].fold : entry_of[file];
	}
	return NO_INDEX;
}

static int carry_rows(const struct listing *old, struct listing *new)
{
	_cleanup_free_ size_t *entry_of = calloc(listing_count(new) + 1, sizeof(*entry_of));
	size_t found;

	if (!entry_of)
		return -ENOMEM;
	for (size_t i = 0; i < new->entry_count; i++)
		entry_of[new->entries[i].file] = i;
	for (size_t i = 0; i < old->entry_count; i++)
		if (old->entries[i].open &&
		    (found = find_entry(old, &old->entries[i], new, entry_of)) != NO_INDEX)
			new->entries[found].open = true;
	listing_find_rows(new);
	if (old->scroll.count == 0)
		return 0;

	/* If the cursor's file is gone, it moves to the next one that is left. */
	new->scroll.cursor = index_moved(0, PTRDIFF_MAX, new->scroll.count);
	for (size_t row = old->scroll.cursor; row < old->scroll.count; row++) {
		found = find_entry(old, &old->entries[old->rows[row]], new, entry_of);
		if (found != NO_INDEX) {
			listing_go_to(new, found);
			break;
		}
	}
	new->scroll.top = index_moved(new->scroll.cursor,
				      (ptrdiff_t)old->scroll.top - (ptrdiff_t)old->scroll.cursor,
				      new->scroll.count);
	return 0;
}

int carry_listing(const struct listing *old, struct listing *new, struct sbx_error *err)
{
	int lost = 0;

	for (size_t file = 0; file < listing_count(old); file++) {
		const bool chosen = listing_file(old, file)->chosen != SBX_CHOSEN_NONE;

		if (!chosen && !old->readings[file].digest)
			continue;

		size_t found = listing_find(new, listing_file(old, file)->path);
		int r = found == NO_INDEX ? chosen : carry_file(old, file, new, found, err);
		if (r < 0)
			return r;
		lost += r;
	}
	return carry_rows(old, new) < 0 ? error_oom(err) : lost;
}

static bool same_line(const struct page *a, size_t i, const struct page *b, size_t j)
{
	return i < a->line_count && j < b->line_count && a->lines[i].look == b->lines[j].look &&
	       a->lines[i].size == b->lines[j].size &&
	       memcmp(a->lines[i].text, b->lines[j].text, a->lines[i].size) == 0;
}

/* The line of @new whose neighbours are most like those of @line; of several, the nearest. */
static size_t find_line(const struct page *old, size_t line, const struct page *new)
{
	enum {
		NEIGHBOURS = 3
	};
	size_t best = line, best_score = 0, best_distance = 0;

	for (size_t i = 0; i < new->line_count; i++) {
		const size_t distance = i > line ? i - line : line - i;
		size_t score = same_line(old, line, new, i);

		for (size_t n = 1; n <= NEIGHBOURS; n++)
			score += same_line(old, line + n, new, i + n) +
				 (size_t)same_line(old, line - n, new, i - n);
		if (score > best_score || (score == best_score && distance < best_distance)) {
			best = i;
			best_score = score;
			best_distance = distance;
		}
	}
	return best;
}

void carry_place(const struct page *old, struct page *new)
{
	if (!old->rows || !new->rows)
		return;

	const struct page_row *row = &old->rows[old->scroll.cursor];
	new->scroll.cursor = page_row_of(new, find_line(old, row->line, new), row->bytes.start);
	new->scroll.top = index_moved(new->scroll.cursor,
				      (ptrdiff_t)old->scroll.top - (ptrdiff_t)old->scroll.cursor,
				      new->scroll.count);
}
