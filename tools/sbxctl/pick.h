/* Choosing hunks by answering questions, for `apply -p`. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* Shows each hunk of @review on stdout, and chooses as stdin answers, until that quits or ends. */
int pick_hunks(struct invocation *call, struct sbx_review *review, struct sbx_error *err);
