/* Tables of the fields of a JSON object. They check untrusted requests, and give JSON Schemas. */
#pragma once

#include <stdint.h>

#include "common/json.h"

enum {
	REQUEST_MAX_BYTES = 8 << 20,
	LIST_MAX_ENTRIES = 65536,
	TEXT_MAX_BYTES = 64 << 10, /* of a name or a path, which messages repeat */
};

enum field_type {
	FIELD_TEXT, /* a string without NUL */
	FIELD_DATA, /* any string */
	FIELD_TEXT_LIST,
	FIELD_TEXT_MAP,
	FIELD_NUMBER, /* a whole number from 0 */
	FIELD_SWITCH,
	FIELD_OBJECT,	   /* only in results */
	FIELD_OBJECT_LIST, /* only in results */
};

/* A table of them ends with a zeroed row. */
struct field {
	const char *name;
	enum field_type type;
	bool required;
	bool nullable; /* in a result; in a request null counts as absent */
	bool is_long;  /* its strings are not names, so TEXT_MAX_BYTES does not bound them */
	/* The rest may be NULL. */
	const char *help;
	const char *choices;	     /* all that a FIELD_TEXT can be: "a|b|c" */
	const char *keywords;	     /* more JSON Schema; the operation enforces it */
	const struct schema *schema; /* of a FIELD_OBJECT, or of each in a FIELD_OBJECT_LIST */
};

struct schema {
	const char *name; /* among OpenAPI's components, or NULL */
	const struct field *fields;
};

/* clang-format off */
#define OPTIONAL(key, kind, ...) { .name = key, .type = FIELD_##kind, __VA_ARGS__ }
#define REQUIRED(key, kind, ...) OPTIONAL(key, kind, .required = true, __VA_ARGS__)
#define NULLABLE(key, kind, ...) REQUIRED(key, kind, .nullable = true, __VA_ARGS__)
#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, { 0 } })
#define SCHEMA(name, ...) (&(const struct schema){ name, FIELDS(__VA_ARGS__) })
#define AN_OBJECT(of, ...) { .type = FIELD_OBJECT, .schema = of, __VA_ARGS__ }
/* clang-format on */

/*
 * Reads any JSON value. Duplicate keys are -EINVAL, since two readers may differ on them. Too many
 * values are -E2BIG.
 */
int fields_parse(const char *text, size_t size, json_t **ret, struct sbx_error *err);
/* About how much memory its result would take. */
size_t fields_parsed_bytes(const char *text, size_t size);

/* Refuses a key that is not among @names: -EPERM if it is a policy option, else -EINVAL. */
int fields_check_names(const struct strv *names, json_t *object, struct sbx_error *err);
/* Checks the fields that the table names, and ignores others. null counts as absent. */
int fields_check_known(const struct field *fields, const json_t *object, struct sbx_error *err);
/* Both checks. */
int fields_check(const struct field *fields, json_t *object, struct sbx_error *err);

/* Whether the JSON key @key, "dry_run", stands for the option @name, "dry-run". */
bool key_spells_option(const char *key, const char *name);

/* The next three return NULL without memory. */

/* The JSON Schema of what fields_check() accepts. */
json_t *fields_request_schema(const struct field *fields);
/*
 * The JSON Schema of a result, which may gain fields. If @components is not NULL, each schema with
 * a name is put there and referred to.
 */
json_t *field_result_schema(const struct field *field, json_t *components);
/* Takes @schema, and puts it in @components as @name. Returns a reference to it. */
json_t *schema_add_component(json_t *components, const char *name, json_t *schema);

/* After a check. An absent field reads as NULL, 0, @fallback, false or nothing. */
const char *field_text(const json_t *object, const char *name);
uint64_t field_number(const json_t *object, const char *name);
uint64_t field_number_or(const json_t *object, const char *name, uint64_t fallback);
bool field_switch(const json_t *object, const char *name);
int field_text_list(const json_t *object, const char *name, struct strv *out,
		    struct sbx_error *err);
