/* The names that stand for ".git". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether git, HFS+ or NTFS would take the @size bytes at @name for ".git". */
bool name_is_dot_git(const char *name, size_t size);

/* Whether any component of @path is such a name. */
bool path_has_dot_git(const char *path);
