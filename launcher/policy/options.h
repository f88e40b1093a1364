/* The options table: every POLICY and EXEC option, for the command line and for JSON alike. */
#pragma once

#include "launcher/policy/command.h"
#include "launcher/policy/draft.h"

/* The least trusted source that may set an option. */
enum option_trust {
	TRUST_COMMAND_LINE,
	TRUST_CONFIG,
	TRUST_MANIFEST, /* or a request; some only to tighten, or with a grant */
};

/* What JSON may give as one value. An option that repeats takes a list of them. */
enum option_form {
	FORM_TEXT,
	FORM_NUMBER, /* or text */
	FORM_FLAG,
	FORM_VARIABLES, /* text; or, in place of the list, an object */
	FORM_NAMES,	/* text, which may stand without its list */
};

struct option_row {
	struct sbx_option_info info;
	const char *key;
	enum option_trust trust;
	enum option_form form;
	draft_set_fn *set;	     /* for SBX_OPTION_POLICY */
	command_set_fn *set_command; /* for SBX_OPTION_COMMAND */
};

/* NULL past the last one. */
const struct option_row *option_at(size_t index);

/* The option `--@name` of @scope, if @value suits it. An error names the nearest option. */
int option_by_name(const char *name, const char *value, enum sbx_option_scope scope,
		   const struct option_row **ret, struct sbx_error *err);

/* The POLICY option with the JSON key @key, or NULL. */
const struct option_row *option_by_key(const char *key);
