/* The words after a verb, parsed by the verb's row of the table. */
#pragma once

#include "common/error.h"
#include "common/strv.h"
#include "tools/cli/verbs.h"

struct arguments {
	const char *flags[FLAG_COUNT]; /* the value, "" for a switch, NULL if it was not given */
	struct strv templates;	       /* each value of the one flag that repeats */
	struct strv operands;
	struct sbx_options *options; /* if the verb takes POLICY */
	struct sbx_command *command; /* if the verb takes a command */
	struct strv given;	     /* the names of the POLICY and EXEC options that were given */
};

/*
 * Fills the zeroed @out from @words, which end with NULL and must outlive it. Every failure is a
 * usage error. At --help it stops, and only FLAG_HELP counts.
 */
int arguments_parse(const struct verb *verb, char *const *words, struct arguments *out,
		    struct sbx_error *err);
void arguments_clear(struct arguments *arguments);

#define _cleanup_arguments_ _cleanup_(arguments_clear)

/* Reads a CHECKPOINT that the parser has checked. NULL is SBX_NO_CHECKPOINT. */
int64_t checkpoint_number(const char *argument);

/* Whether @value is one of the alternatives in "a|b|c". */
bool is_choice(const char *value, const char *alternatives);
