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

/* Starts zeroed. */
struct private_objects {
	struct buffer ids;   /* one a line */
	struct buffer paths; /* for each, where it is staged or "", and a NUL */
};

void private_objects_clear(struct private_objects *objects);

/*
 * These append the objects that an index or a log of stashes names. @id_size is in bytes.
 * 0, -EBADMSG, -E2BIG or -ENOMEM.
 */
int private_index_ids(const struct buffer *index, size_t id_size, struct private_objects *out);
int private_log_ids(const struct buffer *log, size_t id_size, struct private_objects *out);

/* Adds the paths in @directory of @git_dir. 1, 0 if it is no directory, or a negative errno. */
int private_git_list(const char *git_dir, const char *directory, struct strv *out);

/*
 * 1 if a private git may hold commits, stashes or staged content that the real one lacks, else 0.
 * Staged content does not count while the base's file has the same bytes.
 */
int sandbox_git_has_work(const struct sandbox_spec *spec, struct sbx_error *err);
/* Nor does it here while the file of one of @changes has them. */
int sandbox_git_has_work_besides(const struct sandbox_spec *spec, const struct sbx_changes *changes,
				 struct sbx_error *err);
