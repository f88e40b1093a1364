/* Moving the host's directory from one side of a journal to the other. It follows no symlink. */
#pragma once

#include "fs/change/conflicts.h"
#include "fs/change/journal.h"

struct transfer;

enum transfer_flags {
	/* An earlier transfer of this journal, in either direction, was cut short. */
	TRANSFER_RESUME = 1 << 0,
};

/*
 * Compares the directory with @journal, and writes nothing. @to is SIDE_BEFORE or SIDE_AFTER. A
 * path that is on neither side goes to @conflicts, and transfer_run() will leave it alone.
 * @journal and @root_fd must outlast the result.
 */
int transfer_prepare(const struct journal *journal, int root_fd, enum journal_side to,
		     unsigned flags, struct conflicts *conflicts, struct transfer **ret,
		     struct sbx_error *err);

/*
 * Returns when the result is on the disk. After a failure or a crash, a transfer with
 * TRANSFER_RESUME reaches either side.
 */
int transfer_run(struct transfer *transfer, const struct reporter *reporter, struct sbx_error *err);

void transfer_free(struct transfer *transfer);
DEFINE_CLEANUP(struct transfer *, transfer_free)
