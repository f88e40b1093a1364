/*
 * Exact names on a file system that opens "secret" when asked for "SECRET". Rules match a name's
 * bytes, so there a name must count as present only if its directory lists it that way.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "common/strv.h"

/* Starts zeroed. It keeps the names of the directory last asked about at each depth. */
struct name_cache {
	struct listed_names {
		struct strv names; /* sorted */
		struct stat directory;
	} depths[16];
};

/* Whether the directory may ignore case. True when that cannot be found out. */
bool directory_may_ignore_case(int dir_fd);

enum name_probe {
	NAME_MAY_FOLD,
	NAME_HAS_NO_CASE,
	NAME_OTHER_CASE_MISSING, /* if the name itself exists, the directory minds case */
};

/* With one system call at most, tells whether @name could stand for another in the directory. */
enum name_probe name_probe_case(int dir_fd, const char *name);
/* 0 if each name in @path is listed by its directory, -ENOENT if not, or another negative errno. */
int exact_names_check(struct name_cache *name_cache, int root_fd, const char *path);
void exact_names_clear(struct name_cache *name_cache);
