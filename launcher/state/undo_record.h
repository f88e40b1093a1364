/*
 * The state directory's undo/ holds a record of each recent apply: a directory with a
 * header and the journal. The record's name includes its phase, so a change of phase is one atomic
 * rename. docs/workspace-format.md describes the files.
 */
#pragma once

#include "fs/change/journal.h"
#include "launcher/state/sandbox.h"

enum undo_phase {
	PHASE_DRAFT,	/* being written; the base is untouched */
	PHASE_APPLYING, /* the base may be partly written */
	PHASE_REVERTED, /* that is put back; the workspace is not yet updated */
	PHASE_APPLIED,	/* the base is written; the workspace is not yet updated */
	PHASE_KEPT,	/* the apply is complete, and can be undone. All other phases are pending */
	PHASE_UNDOING,	/* the base may be partly put back */
	PHASE_UNDONE,	/* the base is put back; the workspace is not yet updated */
	PHASE_REMOVING, /* the record itself may be partly removed */
};

/* undo/, open. Any number of processes may have it so. */
struct undo_dir {
	struct sbx *sbx;
	int fd;
	int locks;
};

/* clang-format off */
#define UNDO_DIR_INIT { .fd = -1, .locks = -1 }
/* clang-format on */

/* One system call. */
bool undo_dir_has_pending(const struct sbx *sbx);
/* Without @create: -ENOENT if there never was a record. */
int undo_dir_open(struct sbx *sbx, bool create, struct undo_dir *out, struct sbx_error *err);
/* The last one to close it removes what crashes have left of incomplete records. */
void undo_dir_close(struct undo_dir *dir);

/*
 * Writing to @base, or changing a record of it, needs this lock, which also covers the bases above
 * and below it. Take it after a sandbox's own locks, which may be slow to come. Returns a
 * descriptor that holds it. -EBUSY if another does.
 */
int undo_dir_lock_base(const struct undo_dir *dir, const char *base);

#define _cleanup_undo_dir_ _cleanup_(undo_dir_close)

struct undo_record {
	const struct undo_dir *dir;
	int fd;	  /* of its own directory */
	char *id; /* of the sandbox, as the next three are */
	char *name;
	char *plugin;
	char *base;
	uint32_t base_identity; /* its directory_identity(); 0 if it is not known */
	enum undo_phase phase;
	unsigned number; /* of a kept record, from the sandbox's oldest; 0 for its last apply */
	uint64_t applied_at_ms;
	struct journal journal;
};

/* What a message calls its sandbox. */
static inline const char *undo_record_label(const struct undo_record *record)
{
	return record->name ? record->name : record->id;
}

/* clang-format off */
#define UNDO_RECORD_INIT { .fd = -1, .journal = JOURNAL_INIT }
/* clang-format on */

/* Also removes a record that is still a draft. */
void undo_record_clear(struct undo_record *record);

#define _cleanup_undo_record_ _cleanup_(undo_record_clear)

/* Starts a draft, with an empty journal. */
int undo_record_create(const struct undo_dir *dir, const struct sbx_sandbox *sandbox,
		       struct undo_record *out, struct sbx_error *err);

/* False if another process has renamed or removed the record since it was opened. */
bool undo_record_is_current(const struct undo_record *record);
/* Whether the sandbox has applied again since this numbered record was found to be its last. */
bool undo_record_is_superseded(const struct undo_record *record);
/* Whether @a is the later of two kept records. */
bool undo_record_is_later(const struct undo_record *a, const struct undo_record *b);

/* The description that the sandbox had at the apply. *@ret is NULL if the record holds none. */
int undo_record_read_description(const struct undo_record *record, char **ret,
				 struct sbx_error *err);
/* Records @sandbox as it is now: its description, its base and which directory that is. */
int undo_record_set_sandbox(struct undo_record *record, const struct sbx_sandbox *sandbox,
			    struct sbx_error *err);

/* The first fills in the sandbox's name, plugin and base, and the second the journal. */
int undo_record_read_header(struct undo_record *record, struct sbx_error *err);
int undo_record_read_journal(struct undo_record *record, struct sbx_error *err);

/*
 * Calls @each for the kept records, or else for the whole pending ones, until it fails. Each record
 * has only its id, phase and time so far.
 */
typedef int undo_record_fn(struct undo_record *record, void *data, struct sbx_error *err);
int undo_dir_for_each(const struct undo_dir *dir, bool kept, undo_record_fn *each, void *data,
		      struct sbx_error *err);

/* Returns when the new phase is on the disk. PHASE_KEPT makes it the sandbox's last apply. */
int undo_record_set_phase(struct undo_record *record, enum undo_phase phase, struct sbx_error *err);
int undo_record_remove(struct undo_record *record, struct sbx_error *err);

bool undo_record_is_expired(const struct undo_record *record);
