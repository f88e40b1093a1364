/* Changes as a person reads them: one for each path, but one for both ends of a rename. */
#pragma once

#include "fs/change/changes.h"
#include "fs/change/content.h"

struct change_pair {
	const struct change *from, *to; /* the same, unless @from is the removal in a rename */
	bool same_bytes;		/* false also if they were not compared */
};

struct change_pairs {
	struct change_pair *items; /* in the order of their new paths */
	size_t count;
};

struct safety_check;

/*
 * Fills the zeroed @out. With a NULL @check it looks for no renames. Otherwise it still shows as
 * new a file that a host tool runs unasked, since a rename would not show what is in it.
 */
int changes_pair(struct tree *tree, const struct changes *changes, const struct safety_check *check,
		 struct change_pairs *out, struct sbx_error *err);
void change_pairs_clear(struct change_pairs *pairs);

/* 1 if both ends have the same mode and bytes, 0 if not or if unreadable, or a negative errno. */
int pair_is_same(struct tree *tree, const struct change_pair *pair);

/* Both versions of a pair, in memory. */
struct loaded_pair {
	struct content original, present;
	struct file_change change;
};

/* 0 or a negative errno. @out needs clearing either way. */
int pair_load(struct tree *tree, const struct change_pair *pair, struct loaded_pair *out);
void loaded_pair_clear(struct loaded_pair *loaded);
/* Why pair_load() failed with @code, if that concerns only this file. Otherwise NULL. */
const char *pair_unreadable_reason(int code);
