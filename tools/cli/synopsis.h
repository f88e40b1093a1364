/* Verbs and options as the help and the manual page spell them. Both return 0 or -ENOMEM. */
#pragma once

#include "common/buffer.h"
#include "tools/cli/verbs.h"

/* What follows the verb's name: " ID [--stat] [PATHSPEC...]". */
int synopsis_append_arguments(struct buffer *to, const struct verb *verb);
/* "-n, --dry-run", "--name NAME" */
int synopsis_append_option(struct buffer *to, const struct verb_option *option);
