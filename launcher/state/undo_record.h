/*
 * The state directory's undo/ holds a record of each sandbox's last apply: a directory with a
 * header and the journal. The record's name includes its phase, so a change of phase is one atomic
 * rename. docs/workspace-format.md describes the files.
 */
#pragma once

#include "fs/change/journal.h"
#include "launcher/state/sandbox.h"

enum undo_phase {
	PHASE_DRAFT,	/* being written; the base is untouched */
	PHASE_APPLYING, /* the base may be partly written */
	PHASE_APPLIED,	/* the base is written; the workspace is not yet updated */
	PHASE_KEPT,	/* the apply is complete, and can be undone. All other phases are pending */
	PHASE_UNDOING,	/* the base may be partly put back */
	PHASE_UNDONE,	/* the base is put back; the workspace is not yet updated */
	PHASE_REMOVING, /* the record itself may be partly removed */
};

/* undo/, open and locked. Writing a base or a record needs this lock. */
struct undo_dir {
	struct sbx *sbx;
	int fd;
};

/* clang-format off */
#define UNDO_DIR_INIT { .fd = -1 }
/* clang-format on */

/* One system call. */
bool undo_dir_has_pending(const struct sbx *sbx);
/* Without @wait: -EBUSY if it is locked, and -ENOENT if there never was a record. */
int undo_dir_open(struct sbx *sbx, bool wait, struct undo_dir *out, struct sbx_error *err);
void undo_dir_close(struct undo_dir *dir);

#define _cleanup_undo_dir_ _cleanup_(undo_dir_close)

struct undo_record {
	const struct undo_dir *dir;
	char *id; /* of the sandbox, as the next three are */
	char *name;
	char *plugin;
	char *base;
	enum undo_phase phase;
	uint64_t applied_at_ms;
	struct journal journal;
};

/* clang-format off */
#define UNDO_RECORD_INIT { .journal = JOURNAL_INIT }
/* clang-format on */

/* Also removes a record that is still a draft. */
void undo_record_clear(struct undo_record *record);

#define _cleanup_undo_record_ _cleanup_(undo_record_clear)

/* Starts a draft, with an empty journal. */
int undo_record_create(const struct undo_dir *dir, const struct sbx_sandbox *sandbox,
		       struct undo_record *out, struct sbx_error *err);

/* The first fills in the sandbox's name, plugin and base, and the second the journal. */
int undo_record_read_header(struct undo_record *record, struct sbx_error *err);
int undo_record_read_journal(struct undo_record *record, struct sbx_error *err);

/*
 * Calls @each for the kept records, or else for the pending ones, until it fails. Each record has
 * only its id, phase and time so far.
 */
typedef int undo_record_fn(struct undo_record *record, void *data, struct sbx_error *err);
int undo_dir_for_each(const struct undo_dir *dir, bool kept, undo_record_fn *each, void *data,
		      struct sbx_error *err);

/* Returns when the new phase is on the disk. PHASE_KEPT replaces the sandbox's earlier record. */
int undo_record_set_phase(struct undo_record *record, enum undo_phase phase, struct sbx_error *err);
int undo_record_remove(struct undo_record *record, struct sbx_error *err);

bool undo_record_is_expired(const struct undo_record *record);
