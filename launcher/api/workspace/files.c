/*
 * Reading and writing one file of a workspace. It goes through the mount, as a command's access
 * would, so the same rules hold and the kernel's caches stay right.
 */
#include "launcher/api/workspace/files.h"

#include "common/clock.h"
#include "common/dot_git.h"
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/state/denials.h"

void attached_workspace_clear(struct attached_workspace *workspace)
{
	for (struct graft *graft = workspace->grafts; graft && graft->path; graft++)
		closep(&graft->fd);
	free(workspace->grafts);
	keeper_link_clear(&workspace->link);
}

int attach_workspace(struct sbx_sandbox *sandbox, struct attached_workspace *out,
		     struct sbx_error *err)
{
	const struct strv *natives = &sandbox->spec.policy->natives;

	out->policy = sandbox->spec.policy;
	out->grafts = calloc(natives->count + 1, sizeof(*out->grafts));
	if (!out->grafts)
		return error_oom(err);

	for (size_t i = 0; i < natives->count; i++) {
		_cleanup_free_ char *dir = sandbox_native_dir(&sandbox->spec, natives->items[i]);

		int fd = dir ? open_directory_at(AT_FDCWD, dir) : -ENOMEM;
		if (fd < 0)
			return error_errno(err, fd, "cannot open the native directory '%s'",
					   natives->items[i]);
		out->grafts[i] = (struct graft){ natives->items[i], fd };
	}
	return keeper_attach(sandbox, &out->link, err);
}

int walk_workspace(const struct attached_workspace *workspace, const char *path, unsigned flags,
		   int *ret_dir_fd, char **ret_name, char **ret_path)
{
	return walk_grafted(workspace->link.root_fd, policy_workspace_path(workspace->policy),
			    workspace->grafts, path, flags, ret_dir_fd, ret_name, ret_path);
}

static int check_regular(const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		return 0;
	return S_ISDIR(status->st_mode) ? -EISDIR : -ENXIO;
}

/* The file may be replaced after the first check. O_NONBLOCK keeps a FIFO from blocking open(). */
int open_regular(int dir_fd, const char *name, int flags)
{
	struct stat status;

	int r = fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? check_regular(&status)
									 : 0;
	if (r < 0)
		return r;

	_cleanup_close_ int fd =
		openat(dir_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
	if (fd < 0 || fstat(fd, &status) < 0 || fcntl(fd, F_SETFL, 0) < 0)
		return negative_errno();
	r = check_regular(&status);
	return r < 0 ? r : take_fd(&fd);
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

/* The keeper's denial names the rule. Without a denial, the file's own mode was in the way. */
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

int error_workspace_path(const char *verb, const char *path, int code, struct sbx_error *err)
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
static int open_path(const struct attached_workspace *workspace, const char *path, bool writing,
		     char **resolved)
{
	bool git_read_only = writing && workspace->policy->git != GIT_PRIVATE;
	_cleanup_close_ int dir_fd = -1;
	_cleanup_free_ char *name = NULL;

	/* The keeper would refuse these too, but it does not serve the native directories. */
	unsigned flags =
		writing && !(git_read_only && path_has_dot_git(path)) ? WALK_MAKE_PARENTS : 0;
	int r = walk_workspace(workspace, path, flags, &dir_fd, &name, resolved);
	if (r == -ENOENT && git_read_only && path_has_dot_git(path))
		return -EPERM;
	if (r < 0)
		return r;
	if (git_read_only && path_has_dot_git(*resolved))
		return -EPERM;
	return open_regular(dir_fd, name, writing ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY);
}

static int open_file(struct sbx_sandbox *sandbox, const char *path, bool writing, int *ret_fd,
		     struct sbx_error *err)
{
	_cleanup_(attached_workspace_clear) struct attached_workspace workspace = {
		.link = KEEPER_LINK_INIT
	};
	_cleanup_free_ char *resolved = NULL;
	const char *verb = writing ? "write" : "read";

	if (!path[0])
		return error_set(err, -EINVAL, "cannot %s '': give the path of a file", verb);
	if (text_ends_with(path, "/"))
		return error_workspace_path(verb, path, -EISDIR, err);

	sandbox_touch(sandbox);

	int r = attach_workspace(sandbox, &workspace, err);
	if (r < 0)
		return r;

	uint64_t since_ns = clock_ns(CLOCK_REALTIME);
	int fd = open_path(&workspace, path, writing, &resolved);
	if (writing && (fd == -EPERM || fd == -EACCES || fd == -EROFS)) {
		if (!resolved)
			path_normalize(path, &resolved);
		return explain_refusal(sandbox, path, resolved ? resolved : path, since_ns, fd,
				       err);
	}
	if (fd < 0)
		return error_workspace_path(verb, path, fd, err);

	/* The handle's earlier connection may be to a keeper that has ended. */
	sandbox_replace_fd(sandbox, &sandbox->keeper_fd, take_fd(&workspace.link.socket));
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
