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

/* Appends @text with a backslash before each of @special. */
void append_escaped(struct buffer *to, const char *text, const char *special);
