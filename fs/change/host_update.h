/*
 * Bringing the host directory to one of a journal's two states: AFTER_APPLY to apply, and
 * BEFORE_APPLY to undo. Call open, prepare and run, in that order. No symlink is followed.
 */
#pragma once

#include <signal.h>

#include "fs/change/conflicts.h"
#include "fs/change/journal.h"
#include "fs/layer/directory_cursor.h"

/* Whether an earlier update has left a path under a temporary name, and so never moved it in. */
enum leftover {
	LEFTOVER_NONE,
	LEFTOVER_OWN,
	LEFTOVER_ABOVE, /* that of a new directory above it */
};

/* What host_update_prepare() found out about one entry of the journal. */
struct update_step {
	bool needed;
	bool stays; /* the path will still exist, even if the journal says that it goes */
	enum leftover leftover;
	size_t staging_size; /* how much of the path names the directory for its temporary file */
	/* The new directory, this one or one above it, that is moved into place as a whole. */
	const struct journal_entry *new_tree;
	/* What was there, by which a later edit is noticed. */
	mode_t mode;
	ino_t inode;
	off_t size;
	struct timespec mtime;
};

struct host_update {
	const struct journal *journal;
	int root_fd;
	struct directory_cursor *cursor;
	struct directory_cursor *staging_cursor; /* for temporary files, which may lie far above */
	struct conflicts conflicts;
	bool interruptible; /* it ends with -EINTR when stop_signal_is_pending() */

	enum host_state from, to;
	bool resume;
	struct update_step *steps; /* one for each entry */
};

/* clang-format off */
#define HOST_UPDATE_INIT { .root_fd = -1 }
/* clang-format on */

/* Blocks INT, TERM and HUP in this thread. @ret gets those that were not blocked before. */
void stop_signals_block(sigset_t *ret);
/* Whether one of them, blocked and not ignored, is waiting. */
bool stop_signal_is_pending(void);

/* Opens the directory at the absolute @path. @journal must outlast @out, and may still grow. */
int host_update_open(const char *path, const struct journal *journal,
		     const struct reporter *reporter, struct host_update *out,
		     struct sbx_error *err);
void host_update_clear(struct host_update *update);

#define _cleanup_host_update_ _cleanup_(host_update_clear)

/*
 * Compares the directory with the journal, and writes nothing. A path that is in neither state is
 * added to update->conflicts, and host_update_run() will leave it alone. Set @resume if an earlier
 * update by this journal, in either direction, failed or was cut short by a crash.
 */
int host_update_prepare(struct host_update *update, enum host_state to, bool resume,
			struct sbx_error *err);

/* Returns when the result is on the disk. */
int host_update_run(const struct host_update *update, struct sbx_error *err);

/* The rest is for the update's own files. @index is that of an entry of the journal. */

/* These fill in the steps' staging_size and, once it is known which are needed, their new_tree. */
void host_staging_find_directories(const struct host_update *update);
void host_staging_find_trees(const struct host_update *update);

/* Fills in their leftover, for the paths that a resumed update would remove. */
void host_staging_find_leftovers(const struct host_update *update);

/* Whether the entry comes with a new directory above it, and needs no rename of its own. */
static inline bool host_staging_is_in_tree(const struct host_update *update, size_t index)
{
	const struct journal_entry *top = update->steps[index].new_tree;

	return top && top != &update->journal->items[index];
}

/* Opens the nearest directory above the entry that the journal leaves alone. */
int host_staging_open_directory(const struct host_update *update, size_t index);
/* Opens the directory in which the entry is written first. @ret_name gets its name there. */
int host_staging_open(const struct host_update *update, size_t index, char **ret_name);
/* Removes what an earlier update may have left under the entry's temporary name. */
int host_staging_remove(const struct host_update *update, size_t index);

/* Sets the times of the temporary files, once they are all written. */
int host_update_set_times(const struct host_update *update);
