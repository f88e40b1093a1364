/* Making the store's rows from the directories, and resolving an id, name or prefix. */
#include "launcher/state/sandbox_rows.h"

#include <fcntl.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"
#include "launcher/state/activity.h"
#include "launcher/state/description.h"
#include "launcher/state/ids.h"
#include "launcher/state/job.h"
#include "launcher/state/project.h"
#include "launcher/state/state_dir.h"
#include "launcher/state/trash.h"

struct sandbox_row sandbox_row_of(const struct sbx_sandbox *sandbox,
				  const struct lifetime *lifetime, uint64_t used_ms)
{
	struct sandbox_row row = { .id = sandbox->spec.id, .name = sandbox->spec.name };

	if (lifetime->owner_pid)
		row.owned = true;
	else
		row.due_ms = lifetime->ttl_ms ? time_after(used_ms, lifetime->ttl_ms) : STORE_NEVER;
	return row;
}

/* A directory that cannot be opened gets a row that is due, and a sweep decides about it. */
static int add_rows_from_directory(struct sbx *sbx, char *id, struct store_rows *out)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	int r = sandbox_load(sbx, id, &sandbox, NULL);
	if (r == -ENOENT || r == -EBADMSG || r == -EPROTONOSUPPORT || r == -EACCES)
		return store_rows_add_sandbox(out, &(struct sandbox_row){ .id = id });
	if (r < 0)
		return r;

	const struct lifetime *lifetime = &sandbox->lifetime;
	const struct sandbox_row row = sandbox_row_of(sandbox, lifetime, lifetime->created_at_ms);
	r = store_rows_add_sandbox(out, &row);
	return r < 0 ? r : job_rows_rebuild(sandbox, out);
}

/* An entry whose name is not a valid id is not ours, and is left alone. */
static int list_directories(const struct sbx *sbx, struct strv *out, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = list_names_at(sbx->sandboxes_fd, ".", &names);
	for (size_t i = 0; r >= 0 && i < names.count; i++)
		if (sandbox_id_is_valid(names.items[i]))
			r = strv_add(out, names.items[i]);
	if (r < 0)
		return error_errno(err, r, "cannot list '%s/" STATE_SANDBOXES "'", sbx->state_dir);
	return 0;
}

int sandbox_rows_rebuild(void *userdata, struct store_rows *out, struct sbx_error *err)
{
	_cleanup_strv_ struct strv ids = { 0 };
	struct sbx *sbx = userdata;

	int r = list_directories(sbx, &ids, err);
	for (size_t i = 0; r >= 0 && i < ids.count; i++) {
		r = add_rows_from_directory(sbx, ids.items[i], out);
		if (r < 0)
			return error_errno(err, r, "cannot read sandbox %s", ids.items[i]);
	}
	return r;
}

/* Adds the row to @out even if it cannot be stored, so that a full disk can still be swept. */
static int add_missing_row(struct sbx *sbx, char *id, struct store_rows *out, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows found = { 0 };

	/* A process that is making or removing the sandbox sees to its row. */
	_cleanup_close_ int lock = state_lock_try(sbx, STATE_LOCK_SANDBOX, id, NULL);
	if (lock == -EBUSY || faccessat(sbx->sandboxes_fd, id, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;

	int r = add_rows_from_directory(sbx, id, &found);
	if (r >= 0)
		r = store_rows_add_sandbox(out, &found.sandboxes[0]);
	if (r < 0)
		return error_errno(err, r, "cannot read sandbox %s", id);

	r = store_put_sandbox(sbx->store, &found.sandboxes[0], NULL);
	for (size_t i = 0; r >= 0 && i < found.job_count; i++)
		r = store_put_job(sbx->store, &found.jobs[i], NULL);
	return 0;
}

static int compare_id_with_row(const void *id, const void *row)
{
	return strcmp(id, ((const struct sandbox_row *)row)->id);
}

int sandbox_rows_all(struct sbx *sbx, struct store_rows *out, struct sbx_error *err)
{
	_cleanup_strv_ struct strv ids = { 0 };

	/* A row is made before its directory, so in this order a new sandbox's row is seen. */
	int r = list_directories(sbx, &ids, err);
	if (r < 0)
		return r;
	r = store_match_sandboxes(sbx->store, "", out, err);
	if (r < 0 && r != -ENOSPC && r != -EDQUOT)
		return r;

	size_t stored = out->sandbox_count;
	for (size_t i = 0; i < ids.count; i++) {
		if (stored > 0 && bsearch(ids.items[i], out->sandboxes, stored,
					  sizeof(*out->sandboxes), compare_id_with_row))
			continue;
		r = add_missing_row(sbx, ids.items[i], out, err);
		if (r < 0)
			return r;
	}
	return 0;
}

static bool has_id(const struct sandbox_row *row, const char *ref)
{
	return streq(row->id, ref);
}

static bool has_name(const struct sandbox_row *row, const char *ref)
{
	return row->name && streq(row->name, ref);
}

static bool has_prefix(const struct sandbox_row *row, const char *ref)
{
	return sandbox_id_has_prefix(row->id, ref);
}

/* An untrusted request may name its sandbox like the start of another's id. That is ambiguous. */
static bool is_shadowed_by_name(const struct sandbox_row *row, const char *ref)
{
	return strchr(ref, '_') && has_prefix(row, ref) && !has_id(row, ref) && !has_name(row, ref);
}

static void select_ids(const struct sbx *sbx, const struct store_rows *rows, const char *ref,
		       bool (*matches)(const struct sandbox_row *, const char *), struct strv *out)
{
	for (size_t i = 0; i < rows->sandbox_count; i++) {
		const struct sandbox_row *row = &rows->sandboxes[i];

		if (sandbox_id_has_plugin(row->id, sbx->plugin) && matches(row, ref))
			strv_add(out, row->id);
	}
}

int sandbox_ids_named(struct sbx *sbx, const char *name, struct strv *out, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };

	int r = sandbox_rows_all(sbx, &rows, err);
	if (r < 0)
		return r;
	select_ids(sbx, &rows, name, has_name, out);
	return out->failed ? error_oom(err) : 0;
}

static int match(struct sbx *sbx, const char *ref, struct strv *out, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };

	if (sandbox_id_is_valid(ref) && sandbox_id_has_plugin(ref, sbx->plugin) &&
	    faccessat(sbx->sandboxes_fd, ref, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return strv_add(out, ref) < 0 ? error_oom(err) : 0;

	/* A name found in the store needs no more. Otherwise the store may be missing a row. */
	if (store_match_sandboxes(sbx->store, ref, &rows, NULL) >= 0)
		select_ids(sbx, &rows, ref, has_name, out);
	if (out->count == 0) {
		store_rows_clear(&rows);
		int r = sandbox_rows_all(sbx, &rows, err);
		if (r < 0)
			return r;
		select_ids(sbx, &rows, ref, has_id, out);
	}
	if (out->count == 0)
		select_ids(sbx, &rows, ref, has_name, out);
	/* A name in the trash must not be taken for the start of another sandbox's id. */
	if (out->count == 0 && !out->failed) {
		_cleanup_(trash_entry_clear) struct trash_entry entry = { 0 };

		int r = trash_find(sbx, ref, TRASH_EXACT, &entry, err);
		if (r != 0)
			return r < 0 ? r : 0;
	}
	select_ids(sbx, &rows, ref, out->count == 0 ? has_prefix : is_shadowed_by_name, out);
	return out->failed ? error_oom(err) : 0;
}

static int find_newest(struct sbx *sbx, char **ret_id, struct sbx_error *err)
{
	_cleanup_strv_ struct strv ids = { 0 };
	_cleanup_free_ char *here = NULL;
	const char *newest = NULL;
	uint64_t newest_ms = 0;

	int r = project_directory(sbx, &here, err);
	if (r >= 0)
		r = list_directories(sbx, &ids, err);
	if (r < 0)
		return r;

	STRV_FOREACH(id, &ids) {
		_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

		r = sandbox_id_has_plugin(id, sbx->plugin) ? sandbox_load(sbx, id, &sandbox, NULL)
							   : -ENOENT;
		if (r == -ENOMEM)
			return error_oom(err);
		if (r >= 0 && sandbox->lifetime.created_at_ms >= newest_ms &&
		    project_holds(sandbox->spec.policy->base, here)) {
			newest = id;
			newest_ms = sandbox->lifetime.created_at_ms;
		}
	}
	if (!newest)
		return error_set(
			err, -ENOENT,
			"this project has no sandbox; give the id of one from `sbxctl list`");
	return (*ret_id = strdup(newest)) ? 0 : error_oom(err);
}

int sandbox_id_resolve(struct sbx *sbx, const char *ref, char **ret_id, struct sbx_error *err)
{
	_cleanup_strv_ struct strv ids = { 0 };

	if (!ref || !ref[0])
		return error_set(err, -EINVAL,
				 "the sandbox's id is empty; `sbxctl list` shows them");
	if (streq(ref, NEWEST_REF))
		return find_newest(sbx, ret_id, err);

	int r = match(sbx, ref, &ids, err);
	if (r < 0)
		return r;
	if (ids.count == 0)
		return error_set(err, -ENOENT, "no sandbox '%.200s'; `sbxctl list` shows them",
				 ref);
	if (ids.count > 1)
		return error_set(err, -EINVAL,
				 "'%s' is ambiguous: it fits %s, %s%s; give more of the id", ref,
				 ids.items[0], ids.items[1], ids.count > 2 ? " and others" : "");

	*ret_id = TAKE_PTR(ids.items[0]);
	return 0;
}
