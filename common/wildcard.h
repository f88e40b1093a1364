/* One pattern of "*", "**", "?", "[...]" and "\", read as git reads it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/cleanup.h"

enum {
	WILDCARD_MAX_SIZE = 4096,
};

enum wildcard_flags {
	WILDCARD_PATHNAME = 1 << 0, /* only a "**" that is a whole component matches a slash */
	WILDCARD_FOLD_CASE = 1 << 1,
};

struct wildcard;

/* -EINVAL for a bad bracket expression or a last backslash, -E2BIG, or -ENOMEM. */
int wildcard_new(const char *pattern, size_t size, unsigned flags, struct wildcard **ret);
void wildcard_free(struct wildcard *wildcard);
DEFINE_CLEANUP(struct wildcard *, wildcard_free)

bool wildcard_match(const struct wildcard *wildcard, const char *text, size_t size);
/* False only if nothing below @directory ("" is the root) matches. */
bool wildcard_reaches_below(const struct wildcard *wildcard, const char *directory);

/* Whether the first @size bytes agree; with WILDCARD_FOLD_CASE, but for the case of ASCII. */
bool wildcard_same_text(const char *a, const char *b, size_t size, unsigned flags);
