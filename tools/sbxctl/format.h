/* JSON laid out for a person. Every string in it is taken to be untrusted. */
#pragma once

#include "common/json.h"
#include "tools/sbxctl/output.h"

/* A value is shown as its key suggests: "bytes" as a size, "*_at_ms" as a time, and so on. */
struct column {
	const char *heading; /* NULL past the last one */
	const char *key;
};

/* These return 0 or -ENOMEM. */

/* An array of objects as aligned columns. No rows print nothing. */
int format_table(struct output *out, const struct column *columns, const json_t *rows);
/* An object as "key: value" lines, with what it nests indented. What is unset is left out. */
int format_outline(struct output *out, json_t *object);
/* The field @key of @object, on one line. */
int format_field(struct buffer *to, const json_t *object, const char *key);
