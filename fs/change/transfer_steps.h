/* What transfer_prepare() finds out and transfer_run() acts on. */
#pragma once

#include "fs/change/transfer.h"

struct step {
	bool due;
	bool stays; /* something will still be there, although the journal says otherwise */
	/* What was found there. */
	mode_t mode;
	ino_t inode;
	off_t size;
	struct timespec mtime;
};

struct transfer {
	const struct journal *journal;
	int root_fd;
	enum journal_side from, to;
	bool resume;
	struct step *steps; /* one for each entry */
};

/* The nearest directory above @path that neither comes nor goes. Temporary files wait there. */
int transfer_open_anchor(const struct transfer *transfer, const char *path);
