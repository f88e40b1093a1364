/* The steps that apply and undo share with the recovery from a crash in either. */
#pragma once

#include <signal.h>

#include "fs/change/host_update.h"
#include "fs/change/workspace_update.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/state/undo_record.h"

/* The signals that this thread has blocked while it writes a base. Starts zeroed. */
struct held_signals {
	bool holding;
	sigset_t set;
};

/* Blocks INT, TERM and HUP, and makes them stop @update instead. */
void signals_hold(struct held_signals *held, struct host_update *update);
/* One that came meanwhile takes effect now, and most likely ends the process. */
void signals_release(struct held_signals *held);

/* host_update_open() for the record's base and journal. -ENOENT if that base is no longer there. */
int open_base_update(const struct undo_record *record, struct host_update *out,
		     struct sbx_error *err);

/*
 * -ENOENT if the record's base is no longer the directory with @identity. A new clone or a restored
 * backup passes, if it shares a file with the record's sandbox.
 */
int check_same_project(const struct undo_record *record, uint32_t identity, int root_fd,
		       struct sbx_error *err);

/* Runs the prepared @update. The record is in the phase @during meanwhile, and then in @after. */
int write_base(const struct host_update *update, struct undo_record *record, enum undo_phase during,
	       enum undo_phase after, struct sbx_error *err);

/* Brings a partly written base to the state @to. Later host edits stay, each with a notice. */
int repair_base(const struct undo_record *record, enum host_state to, struct sbx_error *err);

/*
 * Opens the record's sandbox for writing. If it is gone, then for an undo it is opened in the
 * trash, and otherwise both outputs are left as they are.
 */
int open_record_sandbox(const struct undo_record *record, bool for_undo, struct sbx_sandbox **out,
			struct workspace_access *workspace, struct sbx_error *err);

/* Updates the workspace, unless the sandbox is gone, and then keeps or removes the record. */
int finish_record(struct undo_record *record, struct workspace_access *workspace,
		  enum host_outcome outcome, struct sbx_error *err);

/*
 * Recovers each pending record whose process has died. The caller holds no lock. -EBUSY if that
 * fails for the sandbox @id, which may be NULL.
 */
int finish_pending(const struct undo_dir *dir, const char *id, struct sbx_error *err);

/* undo_dir_lock_base() that waits, with a notice. A blocked stop signal ends that with -EINTR. */
int wait_for_base(const struct undo_dir *dir, const char *base, struct sbx_error *err);

/*
 * Waits for the lock of @base, on behalf of the sandbox @id, and repairs what a crash has left
 * there. Returns a descriptor that holds the lock.
 */
int lock_whole_base(const struct undo_dir *dir, const char *base, const char *id,
		    struct sbx_error *err);
