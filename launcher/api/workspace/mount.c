/* `mount`: showing a workspace at a directory of the host. */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/api/workspace/attach.h"
#include "launcher/api/workspace/callers.h"
#include "launcher/ipc/mounter.h"
#include "launcher/state/host_mount.h"

static int check_allowed(const struct sandbox_spec *spec, const char *dir, bool read_only,
			 struct sbx_error *err)
{
	if (spec->policy->git == GIT_PRIVATE && !read_only)
		return error_set(err, -EPERM,
				 "refused to mount %s: under --git private, an editor would run "
				 "what the sandbox's git config names; add --read-only",
				 sandbox_label(spec));
	if (spec->policy->base && path_overlaps(dir, spec->policy->base))
		return error_set(err, -EINVAL, "'%s' overlaps the base; mount somewhere else", dir);
	if (path_overlaps(dir, spec->state_dir))
		return error_set(err, -EINVAL,
				 "'%s' overlaps sbx's state directory; mount somewhere else", dir);
	return 0;
}

static int check_empty(const char *dir, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = list_names_at(AT_FDCWD, dir, &names);
	if (r < 0)
		return error_errno(err, r, "cannot mount at '%s'", dir);
	if (names.count > 0)
		return error_set(err, -ENOTEMPTY, "'%s' is not empty; mount on an empty directory",
				 dir);
	return 0;
}

/* Returns 1 if the workspace is mounted in that way already. */
static int check_present_mount(struct sbx_sandbox *sandbox, const char *dir, bool read_only,
			       struct sbx_error *err)
{
	_cleanup_free_ char *present = NULL;
	bool is_read_only = false;

	int r = user_mount_find(sandbox->dir_fd, &present, &is_read_only, err);
	if (r < 0 || !present)
		return r;
	if (streq(present, dir) && is_read_only == read_only)
		return 1;
	return error_set(err, -EEXIST,
			 "%s is mounted %s at '%s'; unmount that, or use `sbxctl stop %s`",
			 sandbox_label(&sandbox->spec), is_read_only ? "read-only" : "writable",
			 present, sandbox_label(&sandbox->spec));
}

static int mount_workspace(struct sbx_sandbox *sandbox, const char *given, bool read_only,
			   struct sbx_error *err)
{
	_cleanup_(keeper_link_clear) struct keeper_link link = KEEPER_LINK_INIT;
	_cleanup_free_ char *dir = realpath(given, NULL);
	if (!dir)
		return error_errno(err, negative_errno(), "cannot mount at '%s'", given);

	int r = check_allowed(&sandbox->spec, dir, read_only, err);
	if (r < 0)
		return r;

	/* It keeps out `stop` and another `mount`, but no command. */
	_cleanup_close_ int lock = sandbox_lock(sandbox, SANDBOX_LOCK_QUEUE, 0, err);
	if (lock < 0)
		return lock;
	caller_show(lock);
	if (sandbox_has_left(sandbox))
		return error_sandbox_gone(sandbox, err);
	sandbox_touch(sandbox);

	/* First, since starting a keeper clears away the mount of one that died. */
	r = keeper_attach(sandbox, &link, err);
	if (r >= 0)
		r = check_present_mount(sandbox, dir, read_only, err);
	if (r != 0)
		return r < 0 ? r : 0;

	r = user_mount_remove(sandbox->dir_fd, err);
	if (r >= 0)
		r = check_empty(dir, err);
	if (r >= 0)
		r = user_mount_note(sandbox->dir_fd, dir, err);
	return r < 0 ? r : mounter_start(sandbox, &link, dir, read_only, err);
}

int sbx_mount(struct sbx_sandbox *sandbox, const char *dir, struct sbx_error *err)
{
	return mount_workspace(sandbox, dir, false, err);
}

int sbx_mount_read_only(struct sbx_sandbox *sandbox, const char *dir, struct sbx_error *err)
{
	return mount_workspace(sandbox, dir, true, err);
}
