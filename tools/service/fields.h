/* The fields of an untrusted JSON object, checked against a table of their names and types. */
#pragma once

#include <stdint.h>

#include "common/json.h"

enum {
	REQUEST_MAX_BYTES = 8 << 20,
	LIST_MAX_ENTRIES = 65536,
};

enum field_type {
	FIELD_TEXT, /* a string without NUL */
	FIELD_DATA, /* any string */
	FIELD_TEXT_LIST,
	FIELD_TEXT_MAP,
	FIELD_COUNTING, /* a whole number from 0 */
	FIELD_SWITCH,
};

/* A table of them ends with a zeroed row. */
struct field {
	const char *name;
	enum field_type type;
	bool required;
	const char *help; /* for fields_schema(); may be NULL */
};

#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, { 0 } })

/* Reads any JSON value. Duplicate keys are -EINVAL, since two readers may differ on them. */
int fields_parse(const char *text, size_t size, json_t **ret, struct sbx_error *err);

/* Checks the fields that the table names, and ignores others. null counts as absent. */
int fields_check_known(const struct field *fields, const json_t *object, struct sbx_error *err);
/* The same, and refuses any other by name: -EPERM if it is a policy option, else -EINVAL. */
int fields_check(const struct field *fields, json_t *object, struct sbx_error *err);

/* The table as a JSON Schema. NULL without memory. */
json_t *fields_schema(const struct field *fields);

/* After a check. An absent field reads as NULL, 0, false or nothing. */
const char *field_text(const json_t *object, const char *name);
uint64_t field_counting(const json_t *object, const char *name);
bool field_switch(const json_t *object, const char *name);
int field_text_list(const json_t *object, const char *name, struct strv *out,
		    struct sbx_error *err);
