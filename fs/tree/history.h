/*
 * Checkpoints: the workspace as it was at earlier instants. A *step* is what happened between one
 * checkpoint and the next. To read a checkpoint, open a tree with tree_options.checkpoint; to fork
 * at one, call tree_fork() on that tree.
 *
 * What writes needs a writer, which may be served. Call it between operations, with dirty mappings
 * written back. Its cost follows the steps concerned, and not the size of the layer.
 */
#pragma once

#include "fs/tree/tree.h"

enum checkpoint_kind {
	CHECKPOINT_MANUAL,
	/* May be thinned, and may leave out a large file. Only taken after a change or an apply. */
	CHECKPOINT_AUTOMATIC,
	/*
	 * For a verb to read one instant. It is not listed, ends no step, and has a number from a
	 * range of its own. It lasts until tree_release_instant(), or else for an hour.
	 */
	CHECKPOINT_INSTANT,
};

/*
 * @label and @ret_number may be NULL. If no checkpoint is taken, the number is that of the latest.
 * Fails with -E2BIG for a label over 256 bytes.
 */
int tree_checkpoint(struct tree *tree, enum checkpoint_kind kind, const char *label,
		    int64_t *ret_number, struct sbx_error *err);
void tree_release_instant(struct tree *tree, int64_t number);

/* Drops every checkpoint but number 0, and the bytes that only they kept. */
int tree_drop_history(struct tree *tree, struct sbx_error *err);

/* Call before an operation by which the program @name writes. Quick if the step has that name. */
void tree_note_program(struct tree *tree, const char *name);

struct checkpoint {
	int64_t number;
	uint64_t at_ms;
	char *label; /* NULL for none */
	bool automatic;
	uint64_t files;	      /* how many paths the step before it touched */
	struct strv programs; /* that wrote them */
	struct strv left_out; /* the paths of large files whose bytes it does not have */
};

struct checkpoints {
	struct checkpoint *items; /* oldest first, starting with number 0 */
	size_t count;
};

int tree_history(struct tree *tree, struct checkpoints *ret, struct sbx_error *err);
void checkpoints_clear(struct checkpoints *checkpoints);

struct rollback {
	int64_t to;
	int64_t saved;	      /* the checkpoint that was taken first */
	struct strv left_out; /* the paths that could not be put back, and stay as they were */
	bool is_listed;	      /* false if it touched too many paths for @changes */
	struct strv changes;  /* sorted by path: A, M, T or D, and then the path */
};

/*
 * Takes a checkpoint, and makes the workspace as it was at @number; if that is negative, before the
 * last step that touched a path. -ENOENT if there is none. Invalidations are queued for a client.
 * Unless it is listed, what changed is tree_candidates_between() from @saved to the present.
 */
int tree_rollback(struct tree *tree, int64_t number, struct rollback *ret, struct sbx_error *err);
void rollback_clear(struct rollback *rollback);

/*
 * The paths that may differ between two trees of one sandbox. Each original is the version in
 * @since. Open both versions with @until.
 */
int tree_candidates_between(struct tree *since, struct tree *until, struct candidates *ret,
			    struct sbx_error *err);
/* The same for the trees of two sandboxes with one base. @other must outlast the list. */
int tree_candidates_against(struct tree *other, struct tree *tree, struct candidates *ret,
			    struct sbx_error *err);
