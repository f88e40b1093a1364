/* Paths on the host: the home, what a typed path means, and the symlinks on its way. */
#pragma once

#include "common/error.h"
#include "common/strv.h"

/* The caller's real home: $HOME, else the passwd entry's. Absolute and normalized. */
int host_home(char **ret, struct sbx_error *err);
/* The passwd entry's home alone. Leaves *@ret as it is if the account has none. */
int host_account_home(char **ret, struct sbx_error *err);

/* Starts @path at the current directory, or a leading "~" at the home. Leaves the rest alone. */
int host_path_absolute(const char *path, char **ret, struct sbx_error *err);
/* The absolute path of @name in the directory that @variable names, or else in @fallback. */
int host_xdg_path(const char *variable, const char *fallback, const char *name, char **ret,
		  struct sbx_error *err);

/* Where a path leads, and by which way. */
struct route {
	char *end; /* with every symlink resolved */
	/* Each directory and symlink on the way. Replacing one of them changes @end. */
	struct strv steps;
};

/* Fills the zeroed @out for an absolute @path, which need not exist. */
int route_trace(const char *path, struct route *out, struct sbx_error *err);
void route_clear(struct route *route);

#define _cleanup_route_ _cleanup_(route_clear)

/* Whether writing in @directory could change what @route leads to. */
bool route_is_exposed_to(const struct route *route, const char *directory);
