/* The sandbox's side of an apply and of an undo. After a crash, either can be done again. */
#pragma once

#include "fs/change/journal.h"

enum base_nature {
	BASE_IS_APPLIED_TO, /* a directory: the tree sees what the apply wrote */
	BASE_IS_FROZEN,	    /* a revision */
};

/* The host has reached SIDE_AFTER: what was applied is no longer a change. */
int settle_applied(struct tree *tree, enum base_nature base, const struct journal *journal,
		   struct sbx_error *err);

/* A failed apply was rolled back, which rewrote files that the sandbox knew only by their times. */
int settle_taken_back(struct tree *tree, const struct journal *journal, struct sbx_error *err);

/* The host is back at SIDE_BEFORE: it is a change again, with whatever was done to it since. */
int settle_undone(struct tree *tree, enum base_nature base, const struct journal *journal,
		  struct sbx_error *err);
