/* Taking a base from one side of a record's journal to the other, for apply, undo and recovery. */
#pragma once

#include "fs/change/transfer.h"
#include "launcher/state/undo_record.h"

struct base_move {
	int root_fd;
	struct conflicts conflicts;
	struct transfer *transfer;
};

/* clang-format off */
#define BASE_MOVE_INIT { .root_fd = -1 }
/* clang-format on */

/* Opens the record's base, through no symlink. */
int base_move_open(const struct undo_record *record, struct base_move *out, struct sbx_error *err);

/* Checks the way to @side, and adds what stands in it to the conflicts. @flags: of transfer.h. */
int base_move_prepare(struct base_move *move, const struct undo_record *record,
		      enum journal_side side, unsigned flags, struct sbx_error *err);

/* Writes the base, with the record in the phase @during meanwhile, and in @after once it is whole.
 */
int base_move_run(struct base_move *move, struct undo_record *record, enum record_phase during,
		  enum record_phase after, struct sbx_error *err);

void base_move_clear(struct base_move *move);

#define _cleanup_base_move_ _cleanup_(base_move_clear)
