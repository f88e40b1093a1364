#include "fs/change/workspace_update.h"

#include <fcntl.h>

#include "common/clock.h"
#include "common/file.h"
#include "fs/change/sorted.h"

#define TOUCHED_FILE "touched"

struct workspace_update {
	struct tree *tree;
	const struct journal *journal;
	struct sbx_error *err;
};

/* Whether the sandbox still has the version that was applied. */
static int has_applied_version(const struct workspace_update *u, const struct journal_entry *entry)
{
	_cleanup_content_ struct content present = CONTENT_INIT;

	int r = content_in_tree(u->tree, TREE_MERGED, entry->path, &present);
	if (r >= 0)
		r = journal_matches(u->journal, &entry->sandbox, &present);
	if (r < 0 && r != -ESTALE)
		return error_errno(u->err, r, "cannot read '%s'", entry->path);
	return r > 0;
}

typedef int tree_write_fn(struct tree *tree, const char *path, mode_t mode,
			  const struct blob *bytes, struct sbx_error *err);

static int write_version(const struct workspace_update *u, tree_write_fn *write,
			 const struct journal_entry *entry, const struct journal_version *version)
{
	_cleanup_content_ struct content content = CONTENT_INIT;

	int r = journal_open(u->journal, version, &content);
	if (r < 0)
		return error_errno(u->err, r, "cannot read the copy of '%s'", entry->path);
	return write(u->tree, entry->path, mode_is_file(content.mode) ? content.mode : 0,
		     &content.bytes, u->err);
}

static int find_mode(const struct workspace_update *u, enum tree_side side, const char *path,
		     mode_t *ret)
{
	int r = mode_in_tree(u->tree, side, path, ret);

	return r < 0 ? error_errno(u->err, r, "cannot look at '%s'", path) : 0;
}

/* A merged file holds host edits that the sandbox has not read, so it is not TREE_DROP_APPLIED. */
static int drop_file(const struct workspace_update *u, const struct journal_entry *entry)
{
	bool merged = entry->after.copy != entry->sandbox.copy;

	int r = has_applied_version(u, entry);
	if (r <= 0)
		return r < 0 ? r : write_version(u, tree_set_original, entry, &entry->sandbox);
	return tree_drop(u->tree, entry->path, merged ? TREE_DROP_MERGED : TREE_DROP_APPLIED,
			 u->err);
}

/* If the host now has the same type at @path, drops the sandbox's so that it follows the host. */
static int drop_directory(const struct workspace_update *u, const char *path)
{
	mode_t in_sandbox, on_host;

	int r = find_mode(u, TREE_MERGED, path, &in_sandbox);
	if (r >= 0)
		r = find_mode(u, TREE_BASE, path, &on_host);
	if (r < 0 || (in_sandbox & S_IFMT) != (on_host & S_IFMT))
		return r;

	r = tree_drop(u->tree, path, TREE_DROP_APPLIED, u->err);
	return r == -ENOTDIR ? 0 : r;
}

/*
 * A path that went back to the base's version after the applied instant has no record, so it now
 * shows what was applied. This gives it the version that it had, and adds it to @touched.
 */
static int keep_reverted(const struct workspace_update *u, struct candidates *touched)
{
	bool wrote = false;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < u->journal->count; i++) {
		const struct journal_entry *entry = &u->journal->items[i];
		mode_t present;

		if (!entry_is_change(entry) || !entry_changes_host(entry) ||
		    sorted_find(SORTED(touched), entry->path))
			continue;
		r = find_mode(u, TREE_MERGED, entry->path, &present);
		if (r >= 0 && (mode_is_file(present) || mode_is_file(entry->before.mode))) {
			r = write_version(u, tree_put, entry, &entry->before);
			wrote = true;
		}
	}
	if (r < 0 || !wrote)
		return r;

	candidates_clear(touched);
	return tree_candidates(u->tree, touched, u->err);
}

/* If it is @resumed, a path without a record is one that has been dropped already. */
static int drop_applied(const struct workspace_update *u, bool resumed)
{
	const struct journal *journal = u->journal;
	_cleanup_(candidates_clear) struct candidates touched = { 0 };

	int r = tree_candidates(u->tree, &touched, u->err);
	if (r >= 0 && !resumed)
		r = keep_reverted(u, &touched);
	for (size_t i = 0; r >= 0 && i < journal->count; i++)
		if (entry_is_change(&journal->items[i]) &&
		    sorted_find(SORTED(&touched), journal->items[i].path))
			r = drop_file(u, &journal->items[i]);
	for (size_t i = journal->count; r >= 0 && i-- > 0;)
		if (!entry_is_change(&journal->items[i]))
			r = drop_directory(u, journal->items[i].path);
	return r;
}

/* For a path that the sandbox has left alone since the apply: writes its version again. */
static int rewrite_change(const struct workspace_update *u, const struct journal_entry *entry)
{
	mode_t present;

	int r = find_mode(u, TREE_MERGED, entry->path, &present);
	if (r >= 0 && (entry->sandbox.mode != 0 || mode_is_file(present)))
		r = write_version(u, tree_put, entry, &entry->sandbox);
	if (r >= 0 && entry->sandbox.mode != 0 && !time_is_zero(entry->sandbox_mtime))
		r = tree_set_mtime(u->tree, entry->path, entry->sandbox_mtime, u->err);
	return r < 0 ? r : write_version(u, tree_set_original, entry, &entry->original);
}

/*
 * Replaces the originals of the paths that the sandbox has touched with the journal's copies. After
 * APPLY_REVERTED it replaces only the lost ones: reverting gave the host's files new times, so an
 * original that was never copied no longer looks like the same file.
 */
static int replace_originals(const struct workspace_update *u, enum host_outcome outcome)
{
	_cleanup_(candidates_clear) struct candidates touched = { 0 };

	int r = tree_candidates(u->tree, &touched, u->err);
	for (size_t i = 0; r >= 0 && i < u->journal->count; i++) {
		const struct journal_entry *entry = &u->journal->items[i];
		const struct candidate *candidate = sorted_find(SORTED(&touched), entry->path);

		/* The sandbox has restored the path, or was made anew for this undo. */
		if (entry_is_change(entry) && !candidate && outcome == UNDO_DONE)
			r = rewrite_change(u, entry);
		if (entry_is_change(entry) &&
		    (outcome == APPLY_DONE ||
		     (candidate && (outcome == UNDO_DONE || candidate->original_lost))))
			r = write_version(u, tree_set_original, entry,
					  outcome == APPLY_DONE ? &entry->sandbox
								: &entry->original);
	}
	return r;
}

/*
 * Whether the path never took in the host's edits that the apply merged, as when only some of its
 * hunks were applied. Its original is then the version that was applied, or after a crash the old
 * one.
 */
static int lacks_merged_edits(const struct workspace_update *u, const struct journal_entry *entry,
			      const struct candidate *candidate)
{
	_cleanup_content_ struct content original = CONTENT_INIT;

	if (!candidate || candidate->original.base_path || entry->after.copy == entry->sandbox.copy)
		return 0;

	int r = content_of_version(u->tree, &candidate->original, &original);
	if (r >= 0)
		r = journal_matches(u->journal, &entry->sandbox, &original);
	if (r == 0)
		r = journal_matches(u->journal, &entry->original, &original);
	return r < 0 ? error_errno(u->err, r, "cannot read '%s'", entry->path) : r;
}

/*
 * For a path that the sandbox has touched since the apply: keeps that work, and sets its original.
 * Work that started from the result of the apply includes the host's edits, so it is compared with
 * what the host had then. For any other, the old original is right.
 */
static int keep_later_work(const struct workspace_update *u, const struct journal_entry *entry,
			   const struct candidates *candidates)
{
	int r = has_applied_version(u, entry);
	if (r == 0)
		r = lacks_merged_edits(u, entry, sorted_find(SORTED(candidates), entry->path));
	if (r < 0)
		return r;
	return write_version(u, tree_set_original, entry, r ? &entry->original : &entry->before);
}

static int open_touched(const struct journal *journal)
{
	int fd = openat(journal->copies.dir_fd, TOUCHED_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 ? negative_errno() : fd;
}

/*
 * Fills @out with a '1' for each entry that the sandbox has touched since the apply, else a '0'.
 * The answer is saved, since after a crash the files that the undo wrote would pass for later work.
 * It is written in place, since the file may be a link to the undo record's.
 */
static int find_touched(const struct workspace_update *u, const struct candidates *touched,
			struct buffer *out)
{
	const struct journal *journal = u->journal;
	_cleanup_close_ int fd = open_touched(journal);

	int r = fd < 0 ? fd : read_all(fd, journal->count, out);
	if (r >= 0 && out->size < journal->count) {
		buffer_truncate(out, 0);
		for (size_t i = 0; i < journal->count; i++) {
			const char *path = journal->items[i].path;

			buffer_append_string(out, sorted_find(SORTED(touched), path) ? "1" : "0");
		}
		r = out->failed ? -ENOMEM : pwrite_all(fd, out->data, out->size, 0);
		if (r >= 0 && fsync(fd) < 0)
			r = negative_errno();
	}
	return r < 0 ? error_errno(u->err, r, "cannot use the undo record") : 0;
}

/* If the apply removed a directory from the host, removes it from the workspace again. */
static int remove_directory_again(const struct workspace_update *u,
				  const struct journal_entry *entry)
{
	_cleanup_strv_ struct strv names = { 0 };
	mode_t present;

	if (entry_is_change(entry) || entry->after.mode != 0)
		return 0;

	int r = find_mode(u, TREE_MERGED, entry->path, &present);
	if (r < 0 || !S_ISDIR(present))
		return r;

	r = tree_list(u->tree, TREE_MERGED, entry->path, &names);
	if (r < 0)
		return error_errno(u->err, r, "cannot list '%s'", entry->path);
	r = names.count == 0 ? tree_put(u->tree, entry->path, 0, NULL, u->err) : 0;
	return r == -ENOTEMPTY ? 0 : r;
}

/* If the apply made a directory or set its mode as a run does, does that in the workspace again. */
static int make_directory_again(const struct workspace_update *u, const struct journal_entry *entry)
{
	mode_t present;

	if (!S_ISDIR(entry->after.mode) || !entry->after.exact)
		return 0;

	int r = find_mode(u, TREE_MERGED, entry->path, &present);
	if (r < 0 || present == entry->after.mode || (present != 0 && !S_ISDIR(present)))
		return r;
	return tree_put(u->tree, entry->path, entry->after.mode, NULL, u->err);
}

/* Otherwise a command that writes during the undo would build on the undone file. */
static int copy_applied(const struct workspace_update *u)
{
	_cleanup_(candidates_clear) struct candidates touched = { 0 };

	int r = tree_candidates(u->tree, &touched, u->err);
	for (size_t i = 0; r >= 0 && i < u->journal->count; i++) {
		const struct journal_entry *entry = &u->journal->items[i];
		mode_t present;

		if (!mode_is_file(entry->after.mode) || sorted_find(SORTED(&touched), entry->path))
			continue;
		r = find_mode(u, TREE_MERGED, entry->path, &present);
		if (r >= 0 && mode_is_file(present)) {
			struct journal_version applied = entry->after;

			applied.mode = present;
			r = write_version(u, tree_put, entry, &applied);
		}
	}
	return r;
}

static int rewrite_changes(const struct workspace_update *u)
{
	_cleanup_(candidates_clear) struct candidates candidates = { 0 };
	_cleanup_buffer_ struct buffer touched = { 0 };
	const struct journal *journal = u->journal;

	int r = tree_candidates(u->tree, &candidates, u->err);
	if (r >= 0)
		r = find_touched(u, &candidates, &touched);
	for (size_t i = 0; r >= 0 && i < journal->count; i++)
		if (entry_is_change(&journal->items[i]))
			r = touched.data[i] == '1'
				    ? keep_later_work(u, &journal->items[i], &candidates)
				    : rewrite_change(u, &journal->items[i]);
	for (size_t i = journal->count; r >= 0 && i-- > 0;)
		r = remove_directory_again(u, &journal->items[i]);
	for (size_t i = 0; r >= 0 && i < journal->count; i++)
		r = make_directory_again(u, &journal->items[i]);
	return r;
}

int workspace_update(struct tree *tree, bool base_is_revision, const struct journal *journal,
		     enum host_outcome outcome, struct sbx_error *err)
{
	const struct workspace_update u = { tree, journal, err };
	bool applied = outcome == APPLY_DONE || outcome == APPLY_RESUMED;
	int r;

	if (outcome == UNDO_STARTING)
		r = base_is_revision ? 0 : copy_applied(&u);
	else if (base_is_revision || outcome == APPLY_REVERTED)
		r = replace_originals(&u, applied ? APPLY_DONE : outcome);
	else
		r = applied ? drop_applied(&u, outcome == APPLY_RESUMED) : rewrite_changes(&u);
	return r < 0 ? r : tree_sync(tree, err);
}

int workspace_update_share(const struct journal *journal, int dir_fd)
{
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_close_ int touched = open_touched(journal);

	int r = touched < 0 ? touched : list_names_at(journal->copies.dir_fd, ".", &names);
	for (size_t i = 0; r >= 0 && i < names.count; i++)
		if (linkat(journal->copies.dir_fd, names.items[i], dir_fd, names.items[i], 0) < 0)
			r = negative_errno();
	return r;
}
