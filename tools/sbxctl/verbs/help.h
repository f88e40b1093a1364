/* Help, from the tables. */
#pragma once

#include "tools/cli/verbs.h"
#include "tools/sbxctl/output.h"

void help_print_overview(struct output *out);
void help_print_verb(struct output *out, const struct verb *verb);
