/* The path and the query of a request. */
#pragma once

#include "tools/service/fields.h"

/* They point into the path, and are NULL where the pattern has none. */
struct uri_captures {
	const char *id;
	size_t id_size;
	const char *path;
};

/* In @pattern, {id} takes one segment of the undecoded @path, and {path} all the rest. */
bool uri_match(const char *pattern, const char *path, struct uri_captures *ret);

/* Undoes percent-encoding. -EINVAL if that gives a NUL. */
int uri_decode(const char *text, size_t size, bool plus_is_space, char **ret,
	       struct sbx_error *err);

/* Appends @text, percent-encoded but for its slashes. */
void uri_append_path(struct buffer *to, const char *text);

/*
 * The query as the object that a JSON body would give: a list's name repeats, and a switch is its
 * name alone, or true, false, 1 or 0. What does not fit is left as text for fields_check().
 */
int uri_read_query(const char *query, const struct field *fields, json_t **ret,
		   struct sbx_error *err);
