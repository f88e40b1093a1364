/*
 * What a reviewer chose, as changes that apply and drop can act on. A file that was read brings its
 * own bytes. One that was not stands for the sandbox's version, as long as that stays unwritten.
 */
#pragma once

#include "fs/change/file_hunks.h"

enum chosen_purpose {
	CHOSEN_TO_APPLY, /* each change leads from the original to what the base is to get */
	CHOSEN_TO_DROP,	 /* each leads from what is to stay to the version that was read */
};

struct chosen_changes {
	struct change *items;
	size_t count;
	struct chosen_bytes **bytes; /* what the items point to */
	size_t bytes_count;
};

/* @file is NULL for a pair that is chosen unread. Both must outlast @list. 0 or -ENOMEM. */
int chosen_add(struct chosen_changes *list, const struct change_pair *pair,
	       const struct file_hunks *file, enum chosen_purpose purpose);
void chosen_clear(struct chosen_changes *list);

/*
 * Replaces the items of @changes, which were collected just now, with those of @list. -EBUSY for
 * an unread one that has been written since it was listed.
 */
int chosen_replace(const struct chosen_changes *list, struct changes *changes,
		   struct sbx_error *err);

/* A number that a write to the file changes. */
uint64_t version_stamp(const struct version *version);

/* Returns -EBUSY, or -ENOMEM. */
int error_written_since(const struct strv *paths, struct sbx_error *err);
