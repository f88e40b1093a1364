/* Paths as text. Nothing here looks at a disk. New strings are NULL if memory runs out. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/strv.h"

/* "a" + "b" is "a/b". An empty side gives the other. */
char *path_join(const char *directory, const char *name);
/* The same for a relative @path that grows. 0 or -ENOMEM. */
int path_append(struct buffer *path, const char *name);
/* "a/b" gives "a", "a" gives ".", and "/a" gives "/". */
char *path_dirname(const char *path);
/* For a relative path: as path_dirname(), but "a" gives the root, "". */
char *path_parent(const char *path);
/* What follows the last slash. */
const char *path_basename(const char *path);

/*
 * For two normalized paths: the rest of @path below @directory, "" if they are the same, and NULL
 * if @path is elsewhere. The relative root, "", holds every relative path.
 */
const char *path_below(const char *path, const char *directory);
/*
 * For two normalized relative paths: the size of the deepest parent of @path that is, or holds, the
 * first @size bytes of @directory.
 */
size_t path_shared_parent(const char *path, const char *directory, size_t size);
/* Whether @path is one of @directories, or below one. */
bool path_below_any(const char *path, const struct strv *directories);
/* Whether one of @paths lies below @directory, and is not that itself. */
bool path_holds_any(const char *directory, const struct strv *paths);
/* Whether one is the other or holds it. */
bool path_overlaps(const char *a, const char *b);

/*
 * Drops ".", resolves ".." and folds slashes. The relative root comes out as "". Fails with -EXDEV
 * if a relative path climbs above its start.
 */
int path_normalize(const char *path, char **ret);
