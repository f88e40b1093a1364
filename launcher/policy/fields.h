/* The C types of a policy's fields: how each is stored as JSON, read back, copied and freed. */
#pragma once

#include "common/json.h"

/* One field of one policy. */
struct field_ref {
	void *at;
	size_t *count;		    /* of an array */
	const char *const *choices; /* of an enum: the names of its values */
};

struct field_type {
	/* NULL without memory. */
	json_t *(*write)(struct field_ref field);
	/* These fill a zeroed field, and return 0, -EBADMSG or -ENOMEM. */
	int (*read)(struct field_ref field, const json_t *json);
	int (*copy)(struct field_ref field, struct field_ref from);
	void (*clear)(struct field_ref field);
	/* Of a type that owns no memory, in place of copy() and clear(). */
	size_t size;
};

extern const struct field_type field_flag;	 /* bool */
extern const struct field_type field_choice;	 /* an enum */
extern const struct field_type field_limit;	 /* uint64_t, where 0 is no limit */
extern const struct field_type field_string;	 /* char *, or NULL */
extern const struct field_type field_object;	 /* json_t *, or NULL */
extern const struct field_type field_list;	 /* struct strv, in the order given */
extern const struct field_type field_set;	 /* struct strv, sorted */
extern const struct field_type field_literals;	 /* struct strv of NAME=VALUE */
extern const struct field_type field_globs;	 /* struct glob_sources */
extern const struct field_type field_reads;	 /* an array of struct read_path */
extern const struct field_type field_ports;	 /* an array of struct port_pair */
extern const struct field_type field_references; /* an array of struct env_reference */
