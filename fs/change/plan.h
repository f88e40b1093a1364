/* Working out what an apply will do to the host's directory, without writing to it. */
#pragma once

#include "fs/change/changes.h"
#include "fs/change/conflicts.h"
#include "fs/change/host.h"
#include "fs/change/journal.h"

struct plan {
	struct tree *tree;
	struct host *host;
	bool markers; /* a conflict of lines is written with markers, and is no obstacle */

	struct journal *journal; /* empty, with its directory open; gets the entries */
	struct conflicts *conflicts;
	struct sbx_changes *listed; /* gets the changes, as apply reports them */
};

/* Conflicts are no failure here: it goes on, to find them all. */
int plan_apply(const struct plan *plan, const struct changes *changes, struct sbx_error *err);

/* The second half of that: adds the directories that must come or go with the files. */
int plan_directories(const struct plan *plan, const struct candidates *candidates,
		     struct sbx_error *err);

/*
 * The mode, before the umask, of a new file or directory that has @mode in the sandbox. What is
 * closed to the group or to others stays so, or moving a private key would publish it.
 */
mode_t plan_fresh_mode(mode_t mode);
