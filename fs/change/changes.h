/*
 * A workspace's changes: the one list that status, diff and apply agree on.
 *
 * The tree gives the candidates: each path that the sandbox touched, with its original and its
 * present version. A candidate is a change if it is selected, lies in no git directory, and its two
 * versions differ in type, executable bit or bytes. Only regular files and symlinks are changes.
 * Last, ignored output (ignored_output.c) is marked, and normally left out.
 */
#pragma once

#include "common/pathspec.h"
#include "fs/change/ignore.h"
#include "fs/git/module.h"

/* Which of a tree's paths a verb is about. */
struct change_selection {
	struct pathspec *pathspec;	     /* NULL: all */
	const struct ignore_context *ignore; /* NULL: nothing is ignored output */
	bool with_ignored;		     /* ignored output is marked, but not left out */
	struct tree *since;   /* NULL, or a checkpoint whose versions stand for the originals */
	struct tree *against; /* NULL, or another sandbox whose versions do */
};

struct change {
	const char *path;
	enum sbx_change_kind kind;
	const struct candidate *candidate;
	bool ignored_output;
	bool python_cache; /* ignored output that is not worth naming */
	size_t top_size;   /* of ignored output: how much of @path is its topmost ignored path */
	/* NULL, or the bytes that a reviewer chose, which stand for the candidate's. */
	const struct file_change *chosen;
};

struct changes {
	struct change *items; /* sorted by the bytes of their paths */
	size_t count;
	struct change *left_out; /* the selected ignored output, sorted likewise */
	size_t ignored;		 /* how many those are */
	struct candidates candidates;
};

/* Fills the zeroed @out, which needs changes_clear() even after a failure. */
int changes_collect(struct tree *tree, const struct change_selection *selection,
		    struct changes *out, struct sbx_error *err);
void changes_clear(struct changes *changes);

struct content;

/* The two versions of @change, as content_of_version() gives them. */
int change_open_original(struct tree *tree, const struct change *change, struct content *out);
int change_open_present(struct tree *tree, const struct change *change, struct content *out);

/*
 * Adds to @out the topmost paths of the ignored output among the sorted @items, less Python's
 * caches. A directory ends in "/". 0 or -ENOMEM.
 */
int changes_topmost(const struct change *items, size_t count, struct strv *out);

/* For a message: the first few of @paths, quoted, and how many more there are. NULL: no memory. */
char *paths_summary(const struct strv *paths);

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
	struct strv ignored_paths; /* the topmost */
};

DEFINE_CLEANUP(struct sbx_changes *, sbx_changes_free)

/* These return 0 or -ENOMEM. */
int change_list_add(struct sbx_changes *list, enum sbx_change_kind kind, const char *path);
/* Counts and names the sorted @items as ignored output that the verb left out. */
int change_list_add_ignored(struct sbx_changes *list, const struct change *items, size_t count);
