/* The parts of the manual page and of the completions that come from the tables. */
#pragma once

#include "common/buffer.h"
#include "tools/sbxctl/verbs/table.h"

/* Appends whole lines. A failure sticks in @to. */
typedef void section_fn(struct buffer *to);

section_fn man_verbs, man_policy, man_exec;
section_fn bash_verb_names, bash_verbs;
section_fn zsh_verb_names, zsh_verbs;
section_fn fish_verbs;

/* What a shell can offer for an operand, or for the value of an option. */
enum offer {
	OFFER_NOTHING,
	OFFER_CHOICES, /* the alternatives in "a|b|c" */
	OFFER_FILES,
	OFFER_DIRECTORIES,
	OFFER_SANDBOXES,
	OFFER_JOBS,
	OFFER_VERBS,
	OFFER_COUNT,
};

enum offer offer_for_operand(const struct operand *operand);
enum offer offer_for_option(const struct verb_option *option);

/* Appends the alternatives of an OFFER_CHOICES option, with spaces between them. */
void append_choices(struct buffer *to, const struct verb_option *option);
/* Appends @text with a backslash before each of @special. */
void append_escaped(struct buffer *to, const char *text, const char *special);
