/*
 * The refs of a sandbox's own git directory, which hostile code may have written. They are read as
 * plain data: no symlink is followed, no config is read, and git is not run there.
 */
#pragma once

#include "launcher/state/sandbox.h"

enum {
	TIP_ID_MAX_SIZE = 64,
};

struct tip {
	char *name; /* "HEAD", "refs/heads/main", "refs/stash", "worktrees/x/HEAD" */
	char id[TIP_ID_MAX_SIZE + 1];
	bool packed;
	bool unfetched; /* the real repository lacks it */
};

/* Starts zeroed. */
struct tips {
	struct tip *items;
	size_t count;
};

/*
 * Every ref but the remote-tracking ones, sorted by name. A HEAD that names a branch comes with
 * that branch's id. -E2BIG if there are too many to read.
 */
int tips_read(const struct sandbox_spec *spec, struct tips *out, struct sbx_error *err);

/* Adds the well-formed lines of a packed-refs file. 0, -E2BIG or -ENOMEM. */
int tips_add_packed(struct tips *tips, const char *text, size_t size);

/* NULL if there is none. */
const struct tip *tips_find(const struct tips *tips, const char *name);

void tips_clear(struct tips *tips);

/* 1 if the sandbox holds commits that were not fetched, 0 if not. */
int sandbox_git_has_commits(struct sbx_sandbox *sandbox, struct sbx_error *err);
