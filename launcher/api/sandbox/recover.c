/*
 * Bringing a sandbox back from the trash, and pointing one at a base that has moved. Each step is
 * one write or one rename, and can be done again, so after a crash the same call finishes the job.
 */
#include "common/file.h"
#include "common/text.h"
#include "launcher/api/review/review.h"
#include "launcher/api/sandbox/remove.h"
#include "launcher/state/description.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/state_dir.h"

static int load_anywhere(struct sbx *sbx, const char *id, struct sbx_sandbox **ret,
			 struct sbx_error *err)
{
	int r = sandbox_load(sbx, id, ret, err);

	return r == -ENOENT ? sandbox_load_trashed(sbx, id, ret, err) : r;
}

/* A name may be both in use and in the trash. Only a new base is of use to a sandbox in use. */
static int find(struct sbx *sbx, const char *ref, bool moves, struct sbx_sandbox **ret,
		struct sbx_error *err)
{
	_cleanup_(trash_entry_clear) struct trash_entry entry = { 0 };
	_cleanup_free_ char *id = NULL;

	int live = sandbox_id_resolve(sbx, ref, &id, err);
	if (live >= 0 && moves)
		return load_anywhere(sbx, id, ret, err);
	if (live < 0 && live != -ENOENT && (moves || !ref || !ref[0]))
		return live;

	int r = trash_find(sbx, ref, TRASH_PREFIX, &entry, err);
	if (r != 0)
		return r < 0 ? r : sandbox_load_trashed(sbx, entry.id, ret, err);
	if (live >= 0)
		return error_set(
			err, -EINVAL,
			"sandbox %s is not in the trash; if its base has moved, give --base", id);
	if (live != -ENOENT)
		return live;
	return error_set(err, -ENOENT,
			 "no sandbox '%.200s' in the trash; `sbxctl list --trash` shows them", ref);
}

static int write_moved(struct sbx *sbx, const char *id, const char *base, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, id, err);
	int r = lock < 0 ? lock : load_anywhere(sbx, id, &sandbox, err);
	if (r < 0)
		return r;

	_cleanup_close_ int locks =
		sandbox_stop_and_lock(sandbox->dir_fd, BUSY_FAIL_IF_RUNNING, err);
	if (locks < 0)
		return error_prefix(err, locks, "cannot move the base of %s", id);

	r = sandbox_spec_move(&sandbox->spec, base, err);
	return r < 0 ? r
		     : sandbox_write_description(sandbox, &sandbox->lifetime, WRITE_FILE_SYNC, err);
}

/* Undo records have locks that come before STATE_LOCK_SANDBOX, so they are moved outside it. */
static int move_base(struct sbx_sandbox *sandbox, const char *base, struct sbx_error *err)
{
	struct sandbox_spec *spec = &sandbox->spec;
	struct activity activity;

	int r = sandbox_observe(sandbox, &activity, err);
	if (r >= 0 && activity.owner_alive)
		return error_set(
			err, -EBUSY,
			"cannot move the base of %s while its owner, process %d, is running",
			sandbox_label(spec), (int)sandbox->lifetime.owner_pid);
	if (r >= 0)
		r = sandbox_spec_move(spec, base, err);
	if (r >= 0)
		r = write_moved(sandbox->sbx, spec->id, spec->policy->base, err);
	return r < 0 ? r : repoint_undo_records(sandbox, err);
}

/* 1 with the id of the sandbox that is now called @name, or 0. */
static int find_namesake(struct sbx *sbx, const char *name, char **ret_id, struct sbx_error *err)
{
	_cleanup_strv_ struct strv ids = { 0 };

	int r = sandbox_ids_named(sbx, name, &ids, err);
	for (size_t i = 0; r >= 0 && i < ids.count; i++) {
		_cleanup_close_ int dir_fd = open_directory_at(sbx->sandboxes_fd, ids.items[i]);

		if (dir_fd != -ENOENT && !sandbox_is_gone(dir_fd)) {
			*ret_id = TAKE_PTR(ids.items[i]);
			return 1;
		}
	}
	return r;
}

static int take_back(struct sbx *sbx, const char *id, bool keeps_name, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, id, err);
	int r = lock < 0 ? lock : load_anywhere(sbx, id, &sandbox, err);
	if (r < 0 || !sandbox->in_trash)
		return r;

	r = sandbox_make_entries(sandbox, NULL);
	if (r < 0)
		return error_errno(err, r, "cannot recover %s", id);
	if (!keeps_name)
		free(TAKE_PTR(sandbox->spec.name));

	/* A crash may have left a row, or the remains of the sandbox that this one stands for. */
	const struct lifetime lifetime = { .created_at_ms = sandbox->lifetime.created_at_ms };
	r = sandbox_remove(sbx, id, BUSY_FAIL, err);
	if (r >= 0)
		r = sandbox_write_description(sandbox, &lifetime, WRITE_FILE_SYNC, err);
	return r < 0 ? r : trash_take(sandbox, err);
}

static int bring_back(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	_cleanup_free_ char *namesake = NULL;
	_cleanup_close_ int name_lock = -1;
	struct sbx *sbx = sandbox->sbx;
	const char *id = sandbox->spec.id;
	int r = 0;

	if (sandbox->spec.name) {
		name_lock = state_lock_take(sbx, STATE_LOCK_NAME, sandbox->spec.name, err);
		r = name_lock < 0 ? name_lock
				  : find_namesake(sbx, sandbox->spec.name, &namesake, err);
	}
	if (r >= 0)
		r = take_back(sbx, id, !namesake, err);
	if (r < 0)
		return r;

	if (namesake && !streq(namesake, id))
		report_notice(&sbx->reporter,
			      "warning: the name '%s' now belongs to %s, so call this one %s",
			      sandbox->spec.name, namesake, id);
	/* This adds its rows. If it fails, the next look-up does. */
	sandbox_rows_all(sbx, &rows, NULL);
	return 0;
}

int sbx_recover(struct sbx *sbx, const char *ref, const char *base, struct sbx_sandbox **ret,
		struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	int r = find(sbx, ref, base != NULL, &sandbox, err);
	if (r >= 0 && base)
		r = move_base(sandbox, base, err);
	if (r >= 0 && sandbox->in_trash)
		r = bring_back(sandbox, err);
	return r < 0 ? r : sbx_find(sbx, sandbox->spec.id, ret, err);
}
