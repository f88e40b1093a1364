/* Listing and finding the trash's entries, and moving sandboxes in and out. */
#include "launcher/state/trash.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/state/description.h"
#include "launcher/state/ids.h"
#include "launcher/state/project.h"

int trash_entry_open(const struct sbx *sbx, const char *id)
{
	_cleanup_close_ int trash_fd = open_directory_at(sbx->state_fd, STATE_TRASH);
	int fd = trash_fd < 0 ? trash_fd : open_directory_at(trash_fd, id);

	return fd == -ENOTDIR || fd == -ELOOP ? -ENOENT : fd;
}

void trash_entry_clear(struct trash_entry *entry)
{
	free(entry->id);
	trash_note_clear(&entry->note);
	*entry = (struct trash_entry){ 0 };
}

/* Stands in for a note that cannot be read, so that no clock removes the entry. */
static void assume_work(struct sbx *sbx, struct trash_entry *entry)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	trash_note_clear(&entry->note);
	entry->note.work = SBX_WORK_CHANGES;
	entry->note.trashed_at_ms = entry->last_used_ms;
	if (sandbox_load_trashed(sbx, entry->id, &sandbox, NULL) >= 0)
		entry->note.name = TAKE_PTR(sandbox->spec.name);
}

int trash_entry_read(struct sbx *sbx, const char *id, struct trash_entry *out,
		     struct sbx_error *err)
{
	struct stat st;

	_cleanup_close_ int dir_fd = trash_entry_open(sbx, id);
	if (dir_fd < 0)
		return error_errno(err, dir_fd, "cannot open sandbox %s in the trash", id);
	out->id = strdup(id);
	if (!out->id)
		return error_oom(err);

	if (fstatat(dir_fd, SANDBOX_DESCRIPTION, &st, 0) == 0)
		out->last_used_ms = timespec_ms(st.st_mtim);
	else
		out->incomplete = errno == ENOENT;

	int r = trash_note_read(dir_fd, &out->note);
	if (r == -ENOENT || r == -EBADMSG || r == -E2BIG)
		assume_work(sbx, out);
	else if (r < 0)
		return error_errno(err, r, "cannot read what %s holds in the trash", id);
	return 0;
}

void trash_entries_clear(struct trash_entries *entries)
{
	for (size_t i = 0; i < entries->count; i++)
		trash_entry_clear(&entries->items[i]);
	free(entries->items);
	*entries = (struct trash_entries){ 0 };
}

static int compare_ages(const void *left, const void *right)
{
	const struct trash_entry *a = left, *b = right;

	if (a->note.trashed_at_ms != b->note.trashed_at_ms)
		return a->note.trashed_at_ms < b->note.trashed_at_ms ? -1 : 1;
	return strcmp(a->id, b->id);
}

int trash_list(struct sbx *sbx, struct trash_entries *out, struct sbx_error *err)
{
	_cleanup_strv_ struct strv ids = { 0 };

	int r = list_names_at(sbx->state_fd, STATE_TRASH, &ids);
	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot list '%s/" STATE_TRASH "'", sbx->state_dir);

	STRV_FOREACH(id, &ids) {
		_cleanup_(trash_entry_clear) struct trash_entry entry = { 0 };
		_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;

		if (!sandbox_id_is_valid(id) || !sandbox_id_has_plugin(id, sbx->plugin))
			continue;
		r = trash_entry_read(sbx, id, &entry, &problem);
		if (r == -ENOENT)
			continue;
		if (r < 0)
			return error_set(err, r, "%s", sbx_error_message(&problem));
		if (array_grow(&out->items, out->count, sizeof(entry)) < 0)
			return error_oom(err);
		out->items[out->count++] = entry;
		entry = (struct trash_entry){ 0 };
	}
	if (out->count > 0)
		qsort(out->items, out->count, sizeof(*out->items), compare_ages);
	return 0;
}

static bool is_of_project(struct sbx *sbx, const struct trash_entry *entry, const char *directory)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	return sandbox_load_trashed(sbx, entry->id, &sandbox, NULL) >= 0 &&
	       project_holds(sandbox->spec.policy->base, directory);
}

int trash_find(struct sbx *sbx, const char *ref, enum trash_match match, struct trash_entry *out,
	       struct sbx_error *err)
{
	_cleanup_(trash_entries_clear) struct trash_entries entries = { 0 };
	struct trash_entry *by_id = NULL, *by_name = NULL, *by_prefix = NULL, *rival = NULL;
	_cleanup_free_ char *here = NULL;

	int r = trash_list(sbx, &entries, err);
	if (r >= 0 && match == TRASH_PREFIX && streq(ref, NEWEST_REF))
		r = project_directory(sbx, &here, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < entries.count; i++) {
		struct trash_entry *entry = &entries.items[i];

		if (entry->incomplete)
			continue;
		if (streq(entry->id, ref))
			by_id = entry;
		if (entry->note.name && streq(entry->note.name, ref))
			by_name = entry;
		if (here && is_of_project(sbx, entry, here))
			by_name = entry;
		if (match == TRASH_PREFIX && sandbox_id_has_prefix(entry->id, ref)) {
			rival = by_prefix;
			by_prefix = entry;
		}
	}

	struct trash_entry *found = by_id ? by_id : by_name;
	if (!found && rival)
		return error_set(err, -EINVAL,
				 "'%s' is ambiguous: it fits %s and %s in the trash; give more of "
				 "the id",
				 ref, rival->id, by_prefix->id);
	if (!found)
		found = by_prefix;
	if (!found)
		return 0;

	*out = *found;
	*found = (struct trash_entry){ 0 };
	return 1;
}

int error_in_trash(const struct trash_entry *entry, struct sbx_error *err)
{
	_cleanup_free_ char *contents = trash_note_describe(&entry->note);

	if (!contents)
		return error_oom(err);
	return error_set(err, -ENOENT,
			 "sandbox %s is in the trash, with %s; `sbxctl recover %s` brings it back",
			 entry->note.name ? entry->note.name : entry->id, contents, entry->id);
}

int trash_put(const struct sbx_sandbox *sandbox, const struct trash_note *note,
	      struct sbx_error *err)
{
	const struct sbx *sbx = sandbox->sbx;
	const char *id = sandbox->spec.id;

	int r = trash_note_write(sandbox->dir_fd, note, err);
	if (r < 0)
		return error_prefix(err, r, "cannot move %s to the trash",
				    sandbox_label(&sandbox->spec));

	_cleanup_close_ int trash_fd = ensure_directory_at(sbx->state_fd, STATE_TRASH, 0700);
	if (trash_fd < 0 || renameat(sbx->sandboxes_fd, id, trash_fd, id) < 0)
		return error_errno(err, trash_fd < 0 ? trash_fd : negative_errno(),
				   "cannot move %s to the trash", sandbox_label(&sandbox->spec));
	return 0;
}

int trash_take(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	if (renameat(AT_FDCWD, sandbox->spec.dir, sandbox->sbx->sandboxes_fd, sandbox->spec.id) < 0)
		return error_errno(err, negative_errno(), "cannot take %s from the trash",
				   sandbox->spec.id);
	unlinkat(sandbox->dir_fd, SANDBOX_TRASH_NOTE, 0);
	return 0;
}

int trash_erase(struct sbx *sbx, const char *id, struct sbx_error *err)
{
	_cleanup_close_ int trash_fd = open_directory_at(sbx->state_fd, STATE_TRASH);
	_cleanup_close_ int dir_fd = trash_fd < 0 ? trash_fd : open_directory_at(trash_fd, id);

	/* Without its description, what a crash leaves cannot be taken for a whole sandbox. */
	int r = dir_fd < 0 ? dir_fd : subtree_remove(dir_fd, SANDBOX_DESCRIPTION, NULL);
	if (r >= 0)
		r = subtree_remove(trash_fd, id, &sbx->reporter);
	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot remove '%s/" STATE_TRASH "/%s'", sbx->state_dir,
				   id);
	return 0;
}
