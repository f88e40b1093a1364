/* The last steps of an apply and of an undo, which are also what a crash leaves to be done. */
#pragma once

#include "launcher/api/review/view.h"
#include "launcher/state/undo_record.h"

/* Deals with each unfinished record. -EBUSY if that of the sandbox @id (may be NULL) stays so. */
int recover_pending(const struct undo_records *records, const char *id, struct sbx_error *err);

/* Moves the base to @side from wherever a transfer stopped. Later host edits stay, with a notice.
 */
int recover_base(const struct undo_record *record, enum journal_side side, struct sbx_error *err);

/* Each tells the sandbox, whose @view has no tree if it is gone, and puts the record away. */
int finish_apply(struct undo_record *record, const struct view *view, struct sbx_error *err);
int finish_taking_back(struct undo_record *record, const struct view *view, struct sbx_error *err);
int finish_undo(struct undo_record *record, const struct view *view, struct sbx_error *err);

/* Opens the record's sandbox for writing. One that is gone leaves both outputs as they are. */
int record_open_sandbox(const struct undo_record *record, const char *verb,
			struct sbx_sandbox **out, struct view *view, struct sbx_error *err);
