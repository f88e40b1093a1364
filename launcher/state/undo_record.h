/*
 * The state directory's undo/: a record for each sandbox's last apply. A record's name tells its
 * phase, so one rename moves it on. docs/workspace-format.md describes the files.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "fs/change/journal.h"
#include "launcher/state/sandbox.h"

enum record_phase {
	RECORD_DRAFT,	 /* being written; the base is untouched */
	RECORD_APPLYING, /* the base may be partly written */
	RECORD_APPLIED,	 /* the base is whole; the sandbox has yet to learn of it */
	RECORD_KEPT,	 /* at rest, for undo */
	RECORD_UNDOING,
	RECORD_UNDONE,
	RECORD_TRASH,
};

/* One call at a time may write a base or a record. Closing this lets the next one in. */
struct undo_records {
	struct sbx *sbx;
	int fd;
};

/* clang-format off */
#define RECORDS_INIT { .fd = -1 }
/* clang-format on */

/* One system call. */
bool records_any_pending(const struct sbx *sbx);
/* Without @wait, -EBUSY if another has them open, and -ENOENT if there never was a record. */
int records_open(struct sbx *sbx, bool wait, struct undo_records *out, struct sbx_error *err);
void records_close(struct undo_records *records);

#define _cleanup_records_ _cleanup_(records_close)

struct undo_record {
	const struct undo_records *records;
	char *id; /* of the sandbox, as the next three are */
	char *name;
	char *plugin;
	char *base;
	enum record_phase phase;
	uint64_t applied_at_ms;
	struct journal journal;
};

/* clang-format off */
#define RECORD_INIT { .journal = JOURNAL_INIT }
/* clang-format on */

/* Also removes a record that is still a draft. */
void record_clear(struct undo_record *record);

#define _cleanup_record_ _cleanup_(record_clear)

/* Starts a draft, with an empty journal. */
int record_create(const struct undo_records *records, const struct sbx_sandbox *sandbox,
		  struct undo_record *out, struct sbx_error *err);

/* What a record says of its sandbox; and then, the entries of its journal. */
int record_read(struct undo_record *record, struct sbx_error *err);
int record_read_journal(struct undo_record *record, struct sbx_error *err);

/* Calls @each for the records at rest, or for all others, until it fails. Nothing is read yet. */
typedef int record_fn(struct undo_record *record, void *data, struct sbx_error *err);
int records_for_each(const struct undo_records *records, bool at_rest, record_fn *each, void *data,
		     struct sbx_error *err);

/* Returns when the new phase is on the disk. RECORD_KEPT replaces the sandbox's earlier record. */
int record_move(struct undo_record *record, enum record_phase phase, struct sbx_error *err);
int record_remove(struct undo_record *record, struct sbx_error *err);

bool record_is_expired(const struct undo_record *record);
