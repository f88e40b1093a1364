/*
 * A workspace's changes: the one list that status, diff and apply agree on.
 *
 * The tree gives the candidates: each path that the sandbox touched, with its original and its
 * present version. A candidate is a change if it is selected, lies in no git directory, and its two
 * versions differ in type, executable bit or bytes. Only regular files and symlinks are changes.
 * Last, the changes that git would ignore are left out, and counted.
 */
#pragma once

#include "common/pathspec.h"
#include "fs/change/ignore.h"

/* Which of a tree's paths a verb is about. */
struct change_selection {
	struct pathspec *pathspec;	     /* NULL: all */
	const struct ignore_context *ignore; /* NULL: ignored files too */
};

struct change {
	const char *path;
	enum sbx_change_kind kind;
	const struct candidate *candidate;
};

struct changes {
	struct change *items; /* sorted by the bytes of their paths */
	size_t count;
	size_t ignored; /* how many more were left out as ignored */
	struct candidates candidates;
};

/* Fills the zeroed @out, which needs changes_clear() even after a failure. */
int changes_collect(struct tree *tree, const struct change_selection *selection,
		    struct changes *out, struct sbx_error *err);
void changes_clear(struct changes *changes);

/* How @after differs from @before, if it does. At least one of them is a file. */
enum sbx_change_kind change_kind_of(mode_t before, mode_t after);

/* What a verb returns. Unlike struct changes, it owns its paths and outlasts the tree. */
struct sbx_changes {
	struct listed_path {
		char *path;
		enum sbx_change_kind kind;
	} * items;
	size_t count;
	size_t ignored;
};

DEFINE_CLEANUP(struct sbx_changes *, sbx_changes_free)

/* 0 or -ENOMEM. */
int change_list_add(struct sbx_changes *list, enum sbx_change_kind kind, const char *path);
