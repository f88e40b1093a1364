/* The kinds of value that options and config keys take: how each is checked, and its schema. */
#pragma once

#include <stdint.h>

#include "common/document.h"

/* How JSON gives one value. An option that repeats takes a list of them. */
enum value_form {
	FORM_TEXT,
	FORM_NUMBER, /* a whole number from 1 up, or text */
	FORM_FLAG,
	FORM_VARIABLES, /* text; or an object in place of the whole list */
	FORM_NAMES,	/* text, which may also stand alone without its list */
};

struct value_type {
	enum value_form form;
	/* Either may be NULL. The second is for a value that is an amount. */
	name_check_fn *check;
	int (*parse)(const char *text, uint64_t *ret, struct sbx_error *err);

	/* For the schemas. NULL and 0 set no bound. */
	const char *pattern;
	int max_length;
	int maximum;
};

/* A flag's value is "true" or "false". A choice is checked against its option's choices. */
extern const struct value_type value_flag, value_choice, value_text, value_glob, value_revision,
	value_name, value_plugin, value_profile, value_image, value_step, value_host, value_ports,
	value_variable, value_assignment, value_reference, value_secret, value_size, value_duration,
	value_pids, value_output_size;

int value_check(const struct value_type *type, const char *text, struct sbx_error *err);

/* @json as a command line would spell it, unchecked. An error says that it expected @what. */
int value_from_json(const struct value_type *type, const char *what, const json_t *json, char **ret,
		    struct sbx_error *err);
