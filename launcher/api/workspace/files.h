/* Reaching the files of a workspace from outside, as its commands do. */
#pragma once

#include "common/walk.h"
#include "launcher/api/workspace/attach.h"

/* A workspace as its commands see it: the keeper's mount, with the native directories in it. */
struct attached_workspace {
	const struct policy *policy;
	struct keeper_link link;
	struct graft *grafts;
};

/* Starts the keeper if need be. @out needs attached_workspace_clear() even after a failure. */
int attach_workspace(struct sbx_sandbox *sandbox, struct attached_workspace *out,
		     struct sbx_error *err);
void attached_workspace_clear(struct attached_workspace *workspace);

/* walk_beneath() in it. */
int walk_workspace(const struct attached_workspace *workspace, const char *path, unsigned flags,
		   int *ret_dir_fd, char **ret_name, char **ret_path);
/* Fails with @code, saying why @path could not be used to @verb. */
int error_workspace_path(const char *verb, const char *path, int code, struct sbx_error *err);

/* Follows no symlink. A descriptor, -EISDIR, -ENXIO for any other type, or another -errno. */
int open_regular(int dir_fd, const char *name, int flags);
