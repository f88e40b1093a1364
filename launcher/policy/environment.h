/* Variables of a policy or a command: literals, and references to the caller's own. */
#pragma once

#include "launcher/policy/policy.h"

/* Points at its owner's two lists. A name is in at most one, and the later setting wins. */
struct environment {
	struct strv *literals;
	struct env_reference **references;
	size_t *reference_count;
};

#define ENVIRONMENT_OF(owner)                                                                      \
	((struct environment){ &(owner)->env, &(owner)->references, &(owner)->reference_count })

int env_name_check(const char *name, struct sbx_error *err);

/* NAME=VALUE */
int environment_set(struct environment environment, const char *assignment, struct sbx_error *err);
/* DEST[=SOURCE] */
int environment_refer(struct environment environment, const char *text, bool needs_grant,
		      struct sbx_error *err);

/* Appends to an array, with copies of the names. 0 or -ENOMEM. */
int references_add(struct env_reference **references, size_t *count, const char *dest,
		   const char *source, bool needs_grant);
void references_free(struct env_reference *references, size_t count);

/* The caller's variable @source, which is to become @dest. Unset is an error. */
int env_lookup(const char *dest, const char *source, const char **ret, struct sbx_error *err);

/* Sets @literals and the present values of @references in @env. */
int environment_apply(const struct strv *literals, const struct env_reference *references,
		      size_t reference_count, struct strv *env, struct sbx_error *err);
