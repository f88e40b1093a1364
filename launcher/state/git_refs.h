/*
 * The refs of a sandbox's own git directory, which hostile code may have written. They are read as
 * plain data: no symlink is followed, no config is read, and git is not run there.
 */
#pragma once

#include "launcher/state/sandbox.h"

enum {
	OBJECT_ID_MAX_SIZE = 64,
};

struct private_ref {
	char *name; /* "HEAD", "refs/heads/main", "refs/stash", "worktrees/x/HEAD" */
	char id[OBJECT_ID_MAX_SIZE + 1];
	bool packed;
	bool unfetched; /* the real repository lacks it */
};

/* Starts zeroed. */
struct private_refs {
	struct private_ref *items;
	size_t count;
	const char *first_unfetched; /* its name, or NULL */
};

/*
 * Every ref but the remote-tracking ones, sorted by name. A HEAD that names a branch comes with
 * that branch's id. -E2BIG if there are too many to read.
 */
int private_refs_read(const struct sandbox_spec *spec, struct private_refs *out,
		      struct sbx_error *err);

/* Adds the well-formed lines of a packed-refs file. 0, -E2BIG or -ENOMEM. */
int private_refs_add_packed(struct private_refs *refs, const char *text, size_t size);

/* NULL if there is none. */
const struct private_ref *private_refs_find(const struct private_refs *refs, const char *name);

void private_refs_clear(struct private_refs *refs);

/* 1 if the sandbox holds commits that were not fetched, 0 if not. */
int sandbox_git_has_commits(struct sbx_sandbox *sandbox, struct sbx_error *err);
