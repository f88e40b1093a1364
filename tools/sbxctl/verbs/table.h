/*
 * The table of verbs. It feeds the parser, the help, the manual page and the completions. Each file
 * of this folder ends with the rows of its own verbs, and then a zeroed row.
 */
#pragma once

#include "tools/sbxctl/invocation.h"

extern const struct verb command_verbs[], change_verbs[], workspace_verbs[], history_verbs[],
	job_verbs[], sandbox_verbs[], system_verbs[];

/* The verb after @verb in the order of the help, or the first for NULL. NULL after the last. */
const struct verb *verb_next(const struct verb *verb);

/* @name may be NULL, which is a failure too. */
int verb_find(const char *name, const struct verb **ret, struct sbx_error *err);

void help_print_overview(struct output *out);
void help_print_verb(struct output *out, const struct verb *verb);

/* The operands of a row. */
/* clang-format off */
#define ONE(name)          { name, .optional = false, .repeats = false }
#define AT_MOST_ONE(name)  { name, .optional = true,  .repeats = false }
#define AT_LEAST_ONE(name) { name, .optional = false, .repeats = true }
#define ANY_NUMBER(name)   { name, .optional = true,  .repeats = true }
/* clang-format on */
