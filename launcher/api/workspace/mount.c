/* `mount`: showing a workspace at a directory of the host. */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/api/workspace/attach.h"
#include "launcher/api/workspace/exclusive.h"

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

/* Returns 1 if the workspace is at @dir already. */
static int check_present_mount(struct sbx_sandbox *sandbox, const char *dir, struct sbx_error *err)
{
	_cleanup_free_ char *present = NULL;

	int r = keeper_find_host_mount(sandbox, &present, err);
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

	_cleanup_close_ int lock =
		sandbox_keep_commands_out(sandbox->dir_fd, BUSY_FAIL_IF_RUNNING, err);
	if (lock == -ENOENT)
		return error_sandbox_gone(sandbox, err);
	if (lock == -EBUSY)
		return error_set(err, lock,
				 "cannot mount %s while a command is running in it; wait, or use "
				 "`sbxctl stop`",
				 sandbox->spec.id);
	if (lock < 0)
		return lock;

	sandbox_touch(sandbox);
	r = writes_await(sandbox, lock, "mount", err);
	return r < 0 ? r : keeper_mount_on_host(sandbox, resolved, err);
}
