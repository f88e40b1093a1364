#include "fs/change/settle.h"

#include <string.h>

#include "common/file.h"
#include "fs/change/sorted.h"

#define TOUCHED_FILE "touched"

struct settling {
	struct tree *tree;
	const struct journal *journal;
	struct sbx_error *err;
};

/* Whether the sandbox still has the version that was applied. */
static int still_has(const struct settling *s, const struct journal_entry *entry)
{
	_cleanup_content_ struct content recorded = CONTENT_INIT, present = CONTENT_INIT;

	int r = journal_open(s->journal, &entry->sides[SIDE_SANDBOX], &recorded);
	if (r >= 0)
		r = content_in_tree(s->tree, TREE_MERGED, entry->path, &present);
	if (r >= 0)
		r = content_same(&recorded, &present);
	if (r < 0 && r != -ESTALE)
		return error_errno(s->err, r, "cannot read '%s'", entry->path);
	return r > 0;
}

typedef int tree_write_fn(struct tree *tree, const char *path, mode_t mode,
			  const struct blob *bytes, struct sbx_error *err);

static int write_side(const struct settling *s, tree_write_fn *write,
		      const struct journal_entry *entry, enum journal_side side)
{
	_cleanup_content_ struct content content = CONTENT_INIT;

	int r = journal_open(s->journal, &entry->sides[side], &content);
	if (r < 0)
		return error_errno(s->err, r, "cannot read the copy of '%s'", entry->path);
	return write(s->tree, entry->path, mode_is_file(content.mode) ? content.mode : 0,
		     &content.bytes, s->err);
}

static int find_mode(const struct settling *s, enum tree_side side, const char *path, mode_t *ret)
{
	_cleanup_(version_clear) struct version version = { 0 };

	int r = tree_find(s->tree, side, path, &version);
	if (r < 0)
		return error_errno(s->err, r, "cannot look at '%s'", path);
	*ret = version.mode;
	return 0;
}

/* A merge is news to the sandbox: it must read it before it may replace it. */
static int drop_file(const struct settling *s, const struct journal_entry *entry)
{
	bool merged = entry->sides[SIDE_AFTER].copy != entry->sides[SIDE_SANDBOX].copy;

	int r = still_has(s, entry);
	if (r <= 0)
		return r;
	return tree_drop(s->tree, entry->path, merged ? 0 : TREE_DROP_APPLIED, s->err);
}

/* Once the host agrees about a directory, the sandbox should follow what it does there next. */
static int drop_directory(const struct settling *s, const char *path)
{
	mode_t ours, theirs;

	int r = find_mode(s, TREE_MERGED, path, &ours);
	if (r >= 0)
		r = find_mode(s, TREE_BASE, path, &theirs);
	if (r < 0 || (ours & S_IFMT) != (theirs & S_IFMT))
		return r;

	r = tree_drop(s->tree, path, TREE_DROP_APPLIED, s->err);
	return r == -ENOTDIR ? 0 : r;
}

static int drop_applied(const struct settling *s)
{
	const struct journal *journal = s->journal;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < journal->count; i++)
		if (entry_is_change(&journal->items[i]))
			r = drop_file(s, &journal->items[i]);
	for (size_t i = journal->count; r >= 0 && i-- > 0;)
		if (!entry_is_change(&journal->items[i]))
			r = drop_directory(s, journal->items[i].path);
	return r;
}

/* @candidate is NULL for a path that the sandbox has not touched. */
typedef int settle_fn(const struct settling *s, const struct journal_entry *entry,
		      const struct candidate *candidate);

static int for_each_change(const struct settling *s, settle_fn *each)
{
	_cleanup_(candidates_clear) struct candidates touched = { 0 };

	int r = tree_candidates(s->tree, &touched, s->err);
	for (size_t i = 0; r >= 0 && i < s->journal->count; i++) {
		const struct journal_entry *entry = &s->journal->items[i];

		if (entry_is_change(entry))
			r = each(s, entry,
				 sorted_find(SORTED(&touched), entry->path, strlen(entry->path)));
	}
	return r;
}

static int advance_original(const struct settling *s, const struct journal_entry *entry,
			    const struct candidate *candidate)
{
	return candidate ? write_side(s, tree_set_original, entry, SIDE_SANDBOX) : 0;
}

static int reset_original(const struct settling *s, const struct journal_entry *entry,
			  const struct candidate *candidate)
{
	return candidate ? write_side(s, tree_set_original, entry, SIDE_ORIGINAL) : 0;
}

static int reset_lost_original(const struct settling *s, const struct journal_entry *entry,
			       const struct candidate *candidate)
{
	return candidate && candidate->original_lost ? reset_original(s, entry, candidate) : 0;
}

int settle_applied(struct tree *tree, enum base_nature base, const struct journal *journal,
		   struct sbx_error *err)
{
	const struct settling s = { tree, journal, err };

	int r = base == BASE_IS_FROZEN ? for_each_change(&s, advance_original) : drop_applied(&s);
	return r < 0 ? r : tree_sync(tree, err);
}

int settle_taken_back(struct tree *tree, const struct journal *journal, struct sbx_error *err)
{
	const struct settling s = { tree, journal, err };

	int r = for_each_change(&s, reset_lost_original);
	return r < 0 ? r : tree_sync(tree, err);
}

/* Gives back its version to a sandbox that has left the path alone since the apply. */
static int put_back(const struct settling *s, const struct journal_entry *entry)
{
	mode_t present;

	int r = find_mode(s, TREE_MERGED, entry->path, &present);
	if (r >= 0 && (entry->sides[SIDE_SANDBOX].mode != 0 || mode_is_file(present)))
		r = write_side(s, tree_put, entry, SIDE_SANDBOX);
	return r < 0 ? r : write_side(s, tree_set_original, entry, SIDE_ORIGINAL);
}

/* Later work started from the result of the apply, which holds the host's edits. */
static int rebase(const struct settling *s, const struct journal_entry *entry)
{
	int r = still_has(s, entry);

	return r < 0 ? r : write_side(s, tree_set_original, entry, r ? SIDE_ORIGINAL : SIDE_BEFORE);
}

/*
 * A '1' for each entry that the sandbox has touched since the apply, else a '0'. The answer is
 * kept, since after a crash a file that was half put back would pass for later work.
 */
static int find_touched(const struct settling *s, struct buffer *out)
{
	_cleanup_(candidates_clear) struct candidates touched = { 0 };
	const struct journal *journal = s->journal;

	int r = read_file_at(journal->dir_fd, TOUCHED_FILE, journal->count, out);
	if (r == -ENOENT) {
		r = tree_candidates(s->tree, &touched, s->err);
		if (r < 0)
			return r;
		for (size_t i = 0; i < journal->count; i++) {
			const char *path = journal->items[i].path;

			buffer_append_string(
				out, sorted_find(SORTED(&touched), path, strlen(path)) ? "1" : "0");
		}
		r = out->failed ? -ENOMEM
				: write_file_at(journal->dir_fd, TOUCHED_FILE, out->data, out->size,
						0600, WRITE_FILE_SYNC);
	}
	if (r >= 0 && out->size != journal->count)
		r = -EBADMSG;
	return r < 0 ? error_errno(s->err, r, "cannot use the undo record") : 0;
}

/* A directory that the apply took from the host is one that the sandbox had removed. */
static int remove_again(const struct settling *s, const struct journal_entry *entry)
{
	_cleanup_strv_ struct strv names = { 0 };
	mode_t present;

	if (entry_is_change(entry) || entry->sides[SIDE_AFTER].mode != 0)
		return 0;

	int r = find_mode(s, TREE_MERGED, entry->path, &present);
	if (r < 0 || !S_ISDIR(present))
		return r;

	r = tree_list(s->tree, TREE_MERGED, entry->path, &names);
	if (r < 0)
		return error_errno(s->err, r, "cannot list '%s'", entry->path);
	r = names.count == 0 ? tree_put(s->tree, entry->path, 0, NULL, s->err) : 0;
	return r == -ENOTEMPTY ? 0 : r;
}

static int bring_back(const struct settling *s)
{
	_cleanup_buffer_ struct buffer touched = { 0 };
	const struct journal *journal = s->journal;

	int r = find_touched(s, &touched);
	for (size_t i = 0; r >= 0 && i < journal->count; i++)
		if (entry_is_change(&journal->items[i]))
			r = (touched.data[i] == '1' ? rebase : put_back)(s, &journal->items[i]);
	for (size_t i = journal->count; r >= 0 && i-- > 0;)
		r = remove_again(s, &journal->items[i]);
	return r;
}

int settle_undone(struct tree *tree, enum base_nature base, const struct journal *journal,
		  struct sbx_error *err)
{
	const struct settling s = { tree, journal, err };

	int r = base == BASE_IS_FROZEN ? for_each_change(&s, reset_original) : bring_back(&s);
	return r < 0 ? r : tree_sync(tree, err);
}
