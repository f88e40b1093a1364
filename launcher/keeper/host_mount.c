#include "launcher/keeper/host_mount.h"

#include <sys/statvfs.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/keeper/link.h"
#include "launcher/keeper/protocol.h"
#include "launcher/sandbox/writes.h"

enum {
	MAX_UNMOUNTER_WAIT_MS = 2000,
};

int host_mount_note(int sandbox_dir_fd, const char *dir, struct sbx_error *err)
{
	if (symlinkat(dir, sandbox_dir_fd, KEEPER_HOST_MOUNT_LINK) < 0)
		return error_errno(err, negative_errno(), "cannot note the mount at '%s'", dir);
	return 0;
}

/* statvfs() is never cached. Of a keeper that is ending, it waits for the end. */
static bool is_dead_mount(const char *dir)
{
	struct statvfs status;

	return statvfs(dir, &status) < 0 &&
	       (errno == ENOTCONN || errno == ECONNABORTED || errno == ENXIO);
}

/* It unmounts by path, so one that is late would take down the next mount at that place. */
static void wait_for_unmounter(int sandbox_dir_fd)
{
	_cleanup_close_ int locks = openat(sandbox_dir_fd, SANDBOX_LOCK_FILE, O_RDONLY | O_CLOEXEC);
	uint64_t deadline = monotonic_ms() + MAX_UNMOUNTER_WAIT_MS;

	while (locks >= 0 && lock_is_held(locks, SANDBOX_LOCK_UNMOUNT) > 0 &&
	       monotonic_ms() < deadline)
		sleep_ms(1);
}

int host_mount_remove(int sandbox_dir_fd, struct sbx_error *err)
{
	_cleanup_free_ char *dir = NULL;

	int r = read_link_at(sandbox_dir_fd, KEEPER_HOST_MOUNT_LINK, &dir);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return error_errno(err, r, "cannot tell where the workspace is mounted");

	wait_for_unmounter(sandbox_dir_fd);
	/* A fusermount3 that closes what it inherits may still get there first. */
	if (is_dead_mount(dir) && (r = host_mount_detach(dir, err)) < 0 && is_dead_mount(dir))
		return r;

	sbx_error_clear(err);
	unlinkat(sandbox_dir_fd, KEEPER_HOST_MOUNT_LINK, 0);
	return 0;
}

static int check_mount_point(const struct sandbox_spec *spec, const char *dir,
			     struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	if (spec->policy->git == GIT_PRIVATE)
		return error_set(err, -EPERM,
				 "refused to mount %s: under --git private, an editor would run "
				 "what the sandbox's git config names; use diff or fetch",
				 spec->id);
	if (spec->policy->base && path_overlaps(dir, spec->policy->base))
		return error_set(err, -EINVAL, "'%s' overlaps the base; mount somewhere else", dir);
	if (path_overlaps(dir, spec->state_dir))
		return error_set(err, -EINVAL,
				 "'%s' overlaps sbx's state directory; mount somewhere else", dir);

	int r = list_names_at(AT_FDCWD, dir, &names);
	if (r < 0)
		return error_errno(err, r, "cannot mount at '%s'", dir);
	if (names.count > 0)
		return error_set(err, -ENOTEMPTY, "'%s' is not empty; mount on an empty directory",
				 dir);
	return 0;
}

int host_mount_find(const struct sbx_sandbox *sandbox, char **ret, struct sbx_error *err)
{
	_cleanup_json_ json_t *keeper = NULL;
	_cleanup_free_ char *dir = NULL;

	int r = keeper_describe(sandbox->dir_fd, &keeper, err);
	if (r < 0)
		return r;
	if (json_read_bytes(json_object_get(keeper, "mount_point"), &dir) < 0)
		return error_oom(err);

	/* Every mount that `mount` did not ask for is in the sandbox's own directory. */
	bool host_visible = json_is_true(json_object_get(keeper, "host_visible"));
	*ret = host_visible && dir && !path_below(dir, sandbox->spec.dir) ? TAKE_PTR(dir) : NULL;
	return 0;
}

/* Returns 1 if the workspace is at @dir already. */
static int check_present_mount(struct sbx_sandbox *sandbox, const char *dir, struct sbx_error *err)
{
	_cleanup_free_ char *present = NULL;

	int r = host_mount_find(sandbox, &present, err);
	if (r < 0 || !present)
		return r;
	if (streq(present, dir))
		return 1;
	return error_set(err, -EEXIST, "%s is mounted at '%s'; `sbxctl stop %s` unmounts it",
			 sandbox->spec.id, present, sandbox->spec.id);
}

int sbx_mount(struct sbx_sandbox *sandbox, const char *dir, struct sbx_error *err)
{
	_cleanup_free_ char *resolved = realpath(dir, NULL);
	if (!resolved)
		return error_errno(err, negative_errno(), "cannot mount at '%s'", dir);

	int r = check_present_mount(sandbox, resolved, err);
	if (r != 0)
		return r < 0 ? r : 0;
	r = check_mount_point(&sandbox->spec, resolved, err);
	if (r < 0)
		return r;

	_cleanup_close_ int lock = sandbox_open_locks(sandbox, err);
	if (lock < 0)
		return lock;

	r = lock_take(lock, SANDBOX_LOCK_TURN, LOCK_FLAG_WAIT);
	if (r >= 0)
		r = lock_take(lock, SANDBOX_LOCK_COMMAND, 0);
	if (r == -EBUSY)
		return error_set(err, r,
				 "cannot mount %s while a command is running in it; wait, or use "
				 "`sbxctl stop`",
				 sandbox->spec.id);
	if (r < 0)
		return error_errno(err, r, "cannot lock sandbox %s", sandbox->spec.id);

	sandbox_touch(sandbox);
	r = writes_await(sandbox, lock, "mount", err);
	return r < 0 ? r : keeper_mount_on_host(sandbox, resolved, err);
}
