/* The config's sections and keys. Checking, defaults and the schema follow from these tables. */
#pragma once

#include "launcher/policy/values.h"

enum config_key_kind {
	KEY_VALUE,   /* one value, of a type that options take too */
	KEY_STRINGS, /* a list, with none empty */
	KEY_NUMBER,  /* a whole number, never as text */
	KEY_PATH,    /* or null */
};

struct config_key {
	const char *name;
	const char *initial; /* the default, as JSON */
	enum config_key_kind kind;
	json_int_t least, most;		/* for KEY_NUMBER */
	const struct value_type *value; /* for KEY_VALUE */
};

/* A section has either plain keys, which end with a zeroed one, or a check of its own. */
struct config_section {
	const char *name;
	const struct config_key *keys;
	int (*check)(const json_t *value, struct sbx_error *err);
};

/* Ends with a zeroed row. */
extern const struct config_section config_sections[];

/* Checks a whole parsed config. */
int config_check(const json_t *root, struct sbx_error *err);

/* The section of plain keys @name, with every default filled in. NULL without memory. */
json_t *config_section(const json_t *root, const char *name);
