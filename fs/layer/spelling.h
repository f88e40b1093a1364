/*
 * Exact names on a file system that takes "SECRET" for "secret". Rules go by a name's bytes, so
 * there a name must count only as its directory lists it.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "common/strv.h"

/* Starts zeroed. It keeps the names of the directory last asked about at each depth. */
struct spelling {
	struct listed_names {
		struct strv names; /* sorted */
		struct stat directory;
	} depths[16];
};

/* Whether the directory may take one name for another. It errs towards true. */
bool spelling_is_loose(int dir_fd);
/* 0 if each name in @path is listed by its directory, -ENOENT if not, or another negative errno. */
int spelling_check(struct spelling *spelling, int root_fd, const char *path);
void spelling_clear(struct spelling *spelling);
