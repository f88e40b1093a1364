/*
 * Removing a sandbox. Its description goes first and its row last, so what a crash leaves is a
 * sandbox that is whole, or remains that nobody can open and that a sweep finishes.
 */
#include "launcher/api/sandbox/remove.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "fs/layer/upper.h"
#include "launcher/ipc/sweeper.h"
#include "launcher/state/containers.h"
#include "launcher/state/description.h"
#include "launcher/state/ids.h"
#include "launcher/state/overlays.h"
#include "launcher/state/project.h"
#include "launcher/state/removed.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/state_dir.h"

enum {
	LONG_LOG_SIZE = 32 << 10, /* about a hundred new files */
};

enum erasing {
	ERASE_NOW,
	ERASE_IN_BACKGROUND,
};

/* @dir_fd is negative if there is no directory. */
static int erase(struct sbx *sbx, const char *id, int dir_fd, enum erasing when,
		 struct sbx_error *err)
{
	int r = 0;

	if (dir_fd >= 0)
		container_remove_leftovers(dir_fd);
	if (dir_fd >= 0 && unlinkat(dir_fd, SANDBOX_DESCRIPTION, 0) < 0 && errno != ENOENT)
		r = subtree_remove(dir_fd, SANDBOX_DESCRIPTION, NULL);
	if (r >= 0 && when == ERASE_IN_BACKGROUND &&
	    removed_put(sbx->state_fd, sbx->sandboxes_fd, id) >= 0)
		sweeper_delete_removed(sbx->state_fd);
	/* A damaged row can hold an invalid id, which must not be used as a path. */
	else if (r >= 0 && sandbox_id_is_valid(id))
		r = subtree_remove(sbx->sandboxes_fd, id, &sbx->reporter);
	if (r < 0)
		return error_errno(err, r, "cannot remove '%s/" STATE_SANDBOXES "/%s'",
				   sbx->state_dir, id);
	return store_delete_sandbox(sbx->store, id, err);
}

int sandbox_erase(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	return erase(sandbox->sbx, sandbox->spec.id, sandbox->dir_fd, ERASE_NOW, err);
}

int sandbox_discard(const struct sbx_sandbox *sandbox, struct trash_note *contents,
		    struct sbx_error *err)
{
	if (!contents->work && contents->ignored.count == 0)
		return sandbox_erase(sandbox, err);

	container_remove_leftovers(sandbox->dir_fd);
	int r = trash_note_start(sandbox, contents, err);
	if (r >= 0)
		r = trash_put(sandbox, contents, err);
	if (r < 0)
		return r;

	/* If this fails, the next sweep removes the row. */
	store_delete_sandbox(sandbox->sbx->store, sandbox->spec.id, NULL);
	trash_notice(sandbox, contents);
	return 1;
}

static int open_remains(const struct sbx *sbx, const char *id)
{
	int fd = sandbox_id_is_valid(id) ? open_directory_at(sbx->sandboxes_fd, id) : -ENOENT;

	if (fd == -EACCES && chmod_directory_at(sbx->sandboxes_fd, id, 0700) >= 0)
		fd = open_directory_at(sbx->sandboxes_fd, id);
	return fd == -ENOTDIR || fd == -ELOOP ? -ENOENT : fd;
}

int sandbox_remove(struct sbx *sbx, const char *id, enum busy_mode mode, struct sbx_error *err)
{
	_cleanup_close_ int dir_fd = open_remains(sbx, id);
	if (dir_fd < 0 && dir_fd != -ENOENT)
		return error_errno(err, dir_fd, "cannot open sandbox %s", id);

	/* Where there is no lock file, nothing runs. */
	_cleanup_close_ int locks = dir_fd < 0 ? -ENOENT : sandbox_stop_and_lock(dir_fd, mode, err);
	if (locks < 0 && locks != -ENOENT)
		return error_prefix(err, locks, "cannot remove sandbox %s", id);
	return erase(sbx, id, dir_fd, ERASE_NOW, err);
}

static int destroy_live(struct sbx *sbx, const char *id, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, id, err);
	if (lock < 0)
		return lock;

	/* A newer version may have left things outside the directory that only it knows of. */
	int loaded = sandbox_load(sbx, id, &sandbox, err);
	if (loaded == -EPROTONOSUPPORT)
		return loaded;

	int r = sandbox_remove(sbx, id, BUSY_END_COMMANDS, err);
	return r < 0 ? r : loaded != -ENOENT;
}

static int destroy_trashed(struct sbx *sbx, const char *ref, struct sbx_error *err)
{
	_cleanup_(trash_entry_clear) struct trash_entry entry = { 0 };
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	int r = trash_find(sbx, ref, TRASH_PREFIX, &entry, err);
	if (r <= 0)
		return r;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, entry.id, err);
	if (lock < 0)
		return lock;

	int loaded = sandbox_load_trashed(sbx, entry.id, &sandbox, err);
	if (loaded == -EPROTONOSUPPORT)
		return loaded;

	r = trash_erase(sbx, entry.id, err);
	return r < 0 ? r : loaded != -ENOENT;
}

int sbx_destroy(struct sbx *sbx, const char *ref, struct sbx_error *err)
{
	_cleanup_free_ char *id = NULL;

	int r = sandbox_id_resolve(sbx, ref, &id, err);
	/* The trash is the last copy of something, so it is emptied only by id or name. */
	if (r == -ENOENT)
		return streq(ref, NEWEST_REF) ? 0 : destroy_trashed(sbx, ref, err);
	if (r < 0)
		return r;

	/* It may have gone to the trash meanwhile. An older one of its name is not meant. */
	r = destroy_live(sbx, id, err);
	return r != 0 ? r : destroy_trashed(sbx, id, err);
}

/* Ends ownership, and returns 1. With @grace, an owned sandbox gets WORK_GRACE_MS as its ttl. */
static int keep(struct sbx_sandbox *sandbox, bool grace, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *current = NULL;

	int r = sandbox_load(sandbox->sbx, sandbox->spec.id, &current, err);
	if (r < 0)
		return r;

	sandbox_touch(sandbox);
	if (!current->lifetime.owner_pid)
		return 1;

	struct lifetime lifetime = current->lifetime;
	lifetime.owner_pid = 0;
	lifetime.orphaned_at_ms = 0;
	lifetime.ttl_is_grace = grace;
	if (grace)
		lifetime.ttl_ms = WORK_GRACE_MS;
	r = sandbox_write_description(current, &lifetime, WRITE_FILE_SYNC, err);
	if (r < 0)
		return error_prefix(err, r, "sandbox %s stays, but as an orphan",
				    sandbox_label(&sandbox->spec));

	/* If this fails, the old row only makes a sweep look sooner. */
	const struct sandbox_row row = sandbox_row_of(sandbox, &lifetime, wall_ms());
	store_put_sandbox(sandbox->sbx->store, &row, NULL);
	return 1;
}

/* Removing each may wait for the disk. Caches leave dozens, and the history keeps applied files. */
static bool holds_many_files(const struct sbx_sandbox *sandbox)
{
	struct stat log;

	if (faccessat(sandbox->dir_fd, SANDBOX_CACHES, F_OK, 0) == 0)
		return true;
	return fstatat(sandbox->dir_fd, SANDBOX_UPPER "/" UPPER_LOG, &log, 0) == 0 &&
	       log.st_size > LONG_LOG_SIZE;
}

/* Returns 1 if it found work to spare, and removed nothing. */
static int discard(struct sbx_sandbox *sandbox, bool spare_work, struct sbx_error *err)
{
	_cleanup_trash_note_ struct trash_note contents = { 0 };
	struct activity before, after;

	int r = sandbox_observe(sandbox, &before, err);
	if (r < 0)
		return r;
	sandbox_survey(sandbox, &contents);
	if (spare_work && contents.work)
		return 1;

	_cleanup_close_ int locks = sandbox_stop_and_lock(sandbox->dir_fd, BUSY_END_COMMANDS, err);
	r = locks < 0 ? locks : sandbox_observe(sandbox, &after, err);
	if (r < 0)
		return error_prefix(err, r, "cannot remove sandbox %s",
				    sandbox_label(&sandbox->spec));

	/* A job, or a command or write that came meanwhile, may have made work since. */
	if (before.command_running || after.last_used_ms != before.last_used_ms)
		sandbox_survey(sandbox, &contents);
	if (spare_work && contents.work)
		return 1;

	if (!contents.work && contents.ignored.count == 0 && holds_many_files(sandbox))
		return erase(sandbox->sbx, sandbox->spec.id, sandbox->dir_fd, ERASE_IN_BACKGROUND,
			     err);

	contents.discarded = !spare_work;
	r = sandbox_discard(sandbox, &contents, err);
	/* Measuring the trash, and keeping it within its bound, is left to a sweep. */
	if (r > 0)
		sweeper_start(sandbox->sbx->state_dir);
	return r < 0 ? r : 0;
}

static int dispose(struct sbx_sandbox *sandbox, unsigned flags, struct sbx_error *err)
{
	/* Another process may have destroyed it, or moved it to the trash. */
	if (!flags || sandbox_is_gone(sandbox->dir_fd) || sandbox_has_left(sandbox))
		return sandbox_remove(sandbox->sbx, sandbox->spec.id, BUSY_END_COMMANDS, err);
	if (flags & SBX_DISPOSE_KEEP)
		return keep(sandbox, false, err);

	int r = discard(sandbox, flags & SBX_DISPOSE_SPARE_WORK, err);
	return r == 1 ? keep(sandbox, true, err) : r;
}

int sbx_dispose(struct sbx_sandbox *sandbox, unsigned flags, struct sbx_error *err)
{
	int r = flags_check(flags, SBX_DISPOSE_SPARE_WORK | SBX_DISPOSE_KEEP | SBX_DISPOSE_TRASH,
			    err);
	if (r < 0)
		return r;

	_cleanup_close_ int lock =
		state_lock_take(sandbox->sbx, STATE_LOCK_SANDBOX, sandbox->spec.id, err);
	r = lock < 0 ? lock : dispose(sandbox, flags, err);
	sandbox_replace_fd(sandbox, &sandbox->keeper_fd, -1);
	sandbox_replace_fd(sandbox, &sandbox->owner_lock, -1);
	return r;
}
