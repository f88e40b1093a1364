/* The one set of changes that status, diff and apply agree on. */
#pragma once

#include <stdbool.h>

#include "common/pathspec.h"
#include "fs/change/ignore.h"

/* Which of a tree's paths a verb is about. */
struct selection {
	const struct pathspec *pathspec;     /* NULL: all */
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
	size_t ignored; /* how many more were left out */
	struct candidates candidates;
};

/* Fills the zeroed @out, which needs changes_clear() even after a failure. */
int changes_collect(struct tree *tree, const struct selection *selection, struct changes *out,
		    struct sbx_error *err);
void changes_clear(struct changes *changes);

#define _cleanup_changes_ _cleanup_(changes_clear)

/* How @after differs from @before, if it does. At least one of them is a file. */
enum sbx_change_kind change_kind_of(mode_t before, mode_t after);

/* What a verb hands back: paths, each with its kind. */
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
