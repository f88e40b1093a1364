/*
 * The table of options. A row is all that sbx knows of an option: its flag and help, its key in
 * configs and manifests, who may set it, and the field of the policy that holds it. Parsing, the
 * stored form, copying, freeing and the JSON schemas all follow from the rows.
 */
#pragma once

#include "launcher/policy/command.h"
#include "launcher/policy/fields.h"
#include "launcher/policy/values.h"

/* The least trusted source that may set an option. */
enum option_trust {
	TRUST_COMMAND_LINE,
	TRUST_CONFIG,
	/* Or a request. A choice or a limit can then only be tightened. */
	TRUST_MANIFEST,
};

/* One value on its way into a policy or a command. */
struct option_use {
	const struct option_row *option;
	const char *value;
	bool untrusted;
	struct policy *policy; /* one of these two is NULL */
	struct sbx_command *command;
};

struct option_row {
	/* All zero for a field that is stored, but that no caller sets. */
	struct sbx_option_info info;
	const char *key; /* in JSON; NULL for an option of commands alone */
	enum option_trust trust;
	const struct value_type *value;

	const struct field_type *field; /* NULL: the value is not kept */
	size_t offset;			/* in struct policy; without a key, in struct sbx_command */
	size_t count_offset;		/* of an array's length */
	const char *stored_key;		/* if it is not the key */
	const char *initial; /* the default, as it would be typed; NULL: a zeroed field */

	const char *const *choices; /* the names of an enum's values */
	const int *freedom;	    /* how much each allows; NULL: later ones allow more */
	int first_choice;	    /* those before it cannot be typed */

	/* Its default would loosen the sandbox, so a stored policy that lacks it is damaged. */
	bool must_be_stored;
	/* A fork starts from the default, not from its origin's value. */
	bool not_inherited;
	/* It needs other options, so it is only checked at first. resolve.c acts on it later. */
	bool deferred;
	/* Only where the field's type does not say how a value goes in. */
	int (*set)(const struct option_use *use, struct sbx_error *err);
};

extern const struct option_row option_table[], *const option_table_end;

/* The option `--@name` of @scope, if @value suits it. An error names the nearest option. */
int option_by_name(const char *name, const char *value, enum sbx_option_scope scope,
		   const struct option_row **ret, struct sbx_error *err);
/* The option that a config or a manifest would call @key, or NULL. */
const struct option_row *option_by_key(const char *key);

/* The field of @row in @owner, which is a policy, or for a row without a key a command. */
struct field_ref option_field(const struct option_row *row, const void *owner);

/* Checks the value and records it. It replaces an earlier value, or is added to a list. */
int option_apply(const struct option_use *use, struct sbx_error *err);
