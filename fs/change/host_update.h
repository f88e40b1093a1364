/*
 * Bringing the host directory to one of a journal's two states: AFTER_APPLY to apply, and
 * BEFORE_APPLY to undo. Call open, prepare and run, in that order. No symlink is followed.
 */
#pragma once

#include "fs/change/conflicts.h"
#include "fs/change/journal.h"

/* What host_update_prepare() found out about one entry of the journal. */
struct update_step {
	bool needed;
	bool stays; /* the path will still exist, even if the journal says that it goes */
	/* What was there, by which a later edit is noticed. */
	mode_t mode;
	ino_t inode;
	off_t size;
	struct timespec mtime;
};

struct host_update {
	const struct journal *journal;
	int root_fd;
	struct conflicts conflicts;

	enum host_state from, to;
	bool resume;
	struct update_step *steps; /* one for each entry */
};

/* clang-format off */
#define HOST_UPDATE_INIT { .root_fd = -1 }
/* clang-format on */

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

/* Opens the nearest directory above @path that the journal leaves alone, for temporary files. */
int host_update_open_staging(const struct host_update *update, const char *path);
