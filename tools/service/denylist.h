/* Patterns that a command line must not match. A tripwire: `sh -c` and base64 get round any. */
#pragma once

#include "common/error.h"
#include "common/strv.h"

struct denylist;

/* -EINVAL, naming the pattern, if PCRE2 cannot compile one. */
int denylist_new(const struct strv *patterns, struct denylist **ret, struct sbx_error *err);
void denylist_free(struct denylist *denylist);

/*
 * -EPERM if a pattern matches @argv joined by spaces, or cannot be decided within the match limit.
 * Any thread may call.
 */
int denylist_check(const struct denylist *denylist, const struct strv *argv, struct sbx_error *err);
