/* The branch of the real repository on which `fetch` puts a sandbox's commits. */
#pragma once

#include "common/json.h"
#include "launcher/state/sandbox.h"

#define HEADS "refs/heads/"

/* Starts zeroed, but for @sandbox. */
struct branches {
	const struct sbx_sandbox *sandbox;
	struct strv refs;    /* the real repository's */
	struct strv commits; /* what each of those points at */
	json_t *made; /* where earlier fetches left each branch that they made, oldest first */
};

int branches_read(struct branches *branches, struct sbx_error *err);
void branches_clear(struct branches *branches);

/* Refuses a @name that is not valid, or that a branch of the user's own is in the way of. */
int branch_check(const struct branches *branches, const char *name, struct sbx_error *err);

/* Points the branch @name at @commit. For NULL it chooses one. Gives the name that it used. */
int branch_set(struct branches *branches, const char *name, const char *commit, char **ret_name,
	       struct sbx_error *err);
