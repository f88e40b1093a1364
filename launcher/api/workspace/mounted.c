#include "launcher/api/workspace/mounted.h"

#include "common/file.h"
#include "common/platform.h"
#include "launcher/api/workspace/keeper_start.h"

void mounted_clear(struct mounted *mounted)
{
	for (struct graft *graft = mounted->grafts; graft && graft->path; graft++)
		closep(&graft->fd);
	free(mounted->grafts);
	keeper_link_clear(&mounted->link);
}

int mounted_open(struct sbx_sandbox *sandbox, struct mounted *out, struct sbx_error *err)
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

int mounted_walk(const struct mounted *mounted, const char *path, unsigned flags, int *ret_dir_fd,
		 char **ret_name, char **ret_path)
{
	return walk_grafted(mounted->link.root_fd, policy_workspace_path(mounted->policy),
			    mounted->grafts, path, flags, ret_dir_fd, ret_name, ret_path);
}

static int check_regular(const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		return 0;
	return S_ISDIR(status->st_mode) ? -EISDIR : -ENXIO;
}

/* The second look is for what was swapped in after the first; O_NONBLOCK covers the gap. */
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
