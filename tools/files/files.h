/* The parts of sbx-files. Every path here is absolute. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/strv.h"
#include "tools/files/protocol.h"

/* main.c */

/* From a path as a client gave it. NULL without memory. */
char *absolute_path(const char *given);
int make_parents(const char *path, struct sbx_error *err);
/* Writes @lines to stdout, and empties it. */
int print(struct buffer *lines, struct sbx_error *err);

/* entry.c */

struct owner_name {
	unsigned id;
	char *name;
};

/* The last user and group that were looked up. Starts zeroed. */
struct owner_names {
	struct owner_name user, group;
};

void owner_names_clear(struct owner_names *names);
/* Appends @text as a JSON string. */
void append_string(struct buffer *to, const char *text);
/* Appends the members "name", "path" and "metadata". */
void append_identity(struct buffer *to, const char *path);
/* Appends the description of @path, and returns its mode; or fails, having appended nothing. */
int append_entry(struct buffer *to, const char *path, struct owner_names *names);

/* write.c: @metadata holds keys and values in turn, and ends with NULL. */
int write_files(char *const *metadata, struct sbx_error *err);

/* system_linux.c and system_darwin.c. The first four follow no symlink, and return as usual. */

/* The names, each ended by a NUL. */
ssize_t attributes_list(const char *path, char *names, size_t size);
ssize_t attribute_get(const char *path, const char *name, void *value, size_t size);
int attribute_set(const char *path, const char *name, const char *value);
int attribute_remove(const char *path, const char *name);

/* Returns only by failing. */
int watch_directory(const char *path, bool recursive, bool with_entries, struct sbx_error *err);
