/* A workspace as its commands see it, from outside: the mount, with the native directories in it.
 */
#pragma once

#include "common/walk.h"
#include "launcher/ipc/keeper.h"

struct mounted {
	const struct policy *policy;
	struct keeper_link link;
	struct graft *grafts;
};

/* clang-format off */
#define MOUNTED_INIT { .link = KEEPER_LINK_INIT }
/* clang-format on */

/* Starts the keeper if need be. @out needs mounted_clear() even after a failure. */
int mounted_open(struct sbx_sandbox *sandbox, struct mounted *out, struct sbx_error *err);
void mounted_clear(struct mounted *mounted);

/* As walk_beneath(), from the workspace's root. */
int mounted_walk(const struct mounted *mounted, const char *path, unsigned flags, int *ret_dir_fd,
		 char **ret_name, char **ret_path);

/* Opens what a walk gave. A descriptor, -EISDIR, -ENXIO for any other type, or another -errno. */
int open_regular(int dir_fd, const char *name, int flags);
