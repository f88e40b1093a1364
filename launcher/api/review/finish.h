/* The steps that apply and undo share with the recovery from a crash in either. */
#pragma once

#include "fs/change/host_update.h"
#include "fs/change/workspace_update.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/state/undo_record.h"

/* host_update_open() for the record's base and journal. */
int open_base_update(const struct undo_record *record, struct host_update *out,
		     struct sbx_error *err);

/* Runs the prepared @update. The record is in the phase @during meanwhile, and then in @after. */
int write_base(const struct host_update *update, struct undo_record *record, enum undo_phase during,
	       enum undo_phase after, struct sbx_error *err);

/* Brings a partly written base to the state @to. Later host edits stay, each with a notice. */
int repair_base(const struct undo_record *record, enum host_state to, struct sbx_error *err);

/* Opens the record's sandbox for writing. If it is gone, both outputs are left as they are. */
int open_record_sandbox(const struct undo_record *record, const char *verb,
			struct sbx_sandbox **out, struct workspace_access *workspace,
			struct sbx_error *err);

/* Updates the workspace, unless the sandbox is gone, and then keeps or removes the record. */
int finish_record(struct undo_record *record, const struct workspace_access *workspace,
		  enum host_outcome outcome, struct sbx_error *err);

/* Recovers each pending record. -EBUSY if that fails for the sandbox @id, which may be NULL. */
int finish_pending(const struct undo_dir *dir, const char *id, struct sbx_error *err);
