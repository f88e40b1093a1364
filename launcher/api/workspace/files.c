/*
 * Reading and writing one file of a workspace. It goes through the mount, as a command's access
 * would, so the same rules hold and the kernel's caches stay right.
 */
#include "common/clock.h"
#include "common/dot_git.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/api/workspace/writes.h"
#include "launcher/state/denials.h"

/* An earlier connection may be to a keeper that has ended, so the new one takes its place. */
static void hold_keeper(struct sbx_sandbox *sandbox, struct mounted *mounted)
{
	pthread_mutex_lock(&sandbox->mutex);
	closep(&sandbox->keeper_hold);
	sandbox->keeper_hold = take_fd(&mounted->link.socket);
	pthread_mutex_unlock(&sandbox->mutex);
}

static int refuse_by_rule(const char *path, const char *rule, struct sbx_error *err)
{
	if (streq(rule, ".git"))
		return error_set(err, -EPERM,
				 "refused to write '%s': .git is read-only; "
				 "use --git private, and git inside the sandbox",
				 path);
	return error_set(err, -EPERM, "refused to write '%s': the rule '%s' forbids it", path,
			 rule);
}

/* The keeper's log knows the rule. Without an entry, the file's own mode was in the way. */
static int explain_refusal(struct sbx_sandbox *sandbox, const char *path, const char *resolved,
			   uint64_t since_ns, int code, struct sbx_error *err)
{
	_cleanup_json_ json_t *denials = NULL;
	const json_t *denial;
	size_t index;

	if (path_has_dot_git(resolved) && sandbox->spec.policy->git != GIT_PRIVATE)
		return refuse_by_rule(path, ".git", err);

	denials_read(sandbox->dir_fd, since_ns, &denials, NULL);
	json_array_foreach(denials, index, denial) {
		const char *target = json_string_value(json_object_get(denial, "target"));

		if (path_below(resolved, target))
			return refuse_by_rule(
				path, json_string_value(json_object_get(denial, "rule")), err);
	}
	return error_errno(err, code, "cannot write '%s'", path);
}

static int explain(const char *verb, const char *path, int code, struct sbx_error *err)
{
	if (code == -EXDEV)
		return error_set(err, code, "refused to %s '%s': it leads outside the workspace",
				 verb, path);
	if (code == -ENXIO)
		return error_set(err, -EINVAL, "cannot %s '%s': it is not a regular file", verb,
				 path);
	return error_errno(err, code, "cannot %s '%s'", verb, path);
}

/* *@resolved becomes the path from the root once that is known, even if the open then fails. */
static int open_path(const struct mounted *mounted, const char *path, bool writing, char **resolved)
{
	bool guards_git = writing && mounted->policy->git != GIT_PRIVATE;
	_cleanup_close_ int dir_fd = -1;
	_cleanup_free_ char *name = NULL;

	/* The keeper would refuse these too, but it does not serve the native directories. */
	unsigned flags = writing && !(guards_git && path_has_dot_git(path)) ? WALK_MAKE_PARENTS : 0;
	int r = mounted_walk(mounted, path, flags, &dir_fd, &name, resolved);
	if (r == -ENOENT && guards_git && path_has_dot_git(path))
		return -EPERM;
	if (r < 0)
		return r;
	if (guards_git && path_has_dot_git(*resolved))
		return -EPERM;
	return open_regular(dir_fd, name, writing ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY);
}

/* Keeps apply and its kind from coming between a write's open and its note. */
static int share_turn(const struct sbx_sandbox *sandbox, int *ret_locks, struct sbx_error *err)
{
	_cleanup_close_ int locks = sandbox_open_locks(sandbox, err);
	if (locks < 0)
		return locks;

	int r = lock_take(locks, SANDBOX_LOCK_TURN, LOCK_FLAG_SHARED | LOCK_FLAG_WAIT);
	if (r < 0)
		return error_errno(err, r, "cannot lock sandbox %s", sandbox->spec.id);
	*ret_locks = take_fd(&locks);
	return 0;
}

static int open_file(struct sbx_sandbox *sandbox, const char *path, bool writing, int *ret_fd,
		     struct sbx_error *err)
{
	_cleanup_(mounted_clear) struct mounted mounted = MOUNTED_INIT;
	_cleanup_close_ int locks = -1;
	_cleanup_free_ char *resolved = NULL;
	const char *verb = writing ? "write" : "read";

	if (!path[0])
		return error_set(err, -EINVAL, "cannot %s '': give the path of a file", verb);
	if (text_ends_with(path, "/"))
		return explain(verb, path, -EISDIR, err);

	int r = writing ? share_turn(sandbox, &locks, err) : 0;
	if (r < 0)
		return r;
	sandbox_touch(sandbox);
	r = mounted_open(sandbox, &mounted, err);
	if (r < 0)
		return r;

	uint64_t since_ns = clock_ns(CLOCK_REALTIME);
	int fd = open_path(&mounted, path, writing, &resolved);
	if (writing && (fd == -EPERM || fd == -EACCES || fd == -EROFS)) {
		if (!resolved)
			path_normalize(path, &resolved);
		return explain_refusal(sandbox, path, resolved ? resolved : path, since_ns, fd,
				       err);
	}
	if (fd < 0)
		return explain(verb, path, fd, err);

	if (writing)
		writes_note(sandbox, &mounted, resolved, fd);
	hold_keeper(sandbox, &mounted);
	*ret_fd = fd;
	return 0;
}

int sbx_open_read(struct sbx_sandbox *sandbox, const char *path, int *ret_fd, struct sbx_error *err)
{
	return open_file(sandbox, path, false, ret_fd, err);
}

int sbx_open_write(struct sbx_sandbox *sandbox, const char *path, int *ret_fd,
		   struct sbx_error *err)
{
	return open_file(sandbox, path, true, ret_fd, err);
}
