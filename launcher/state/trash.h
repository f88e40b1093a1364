/*
 * The trash on disk. An entry is a sandbox's directory, moved whole from STATE_SANDBOXES to
 * STATE_TRASH, with a note of what it held. Entries have no rows in the store. Whoever changes one
 * holds the STATE_LOCK_SANDBOX of its id.
 */
#pragma once

#include "launcher/state/sandbox.h"

/* SANDBOX_TRASH_NOTE. It means nothing outside the trash. Starts zeroed. */
struct trash_note {
	char *name;	   /* the sandbox's, or NULL */
	char *config_path; /* its policy's; NULL if the note is damaged */
	uint64_t trashed_at_ms;
	unsigned work;	       /* of enum sbx_work */
	struct strv changes;   /* the topmost paths; a directory ends in "/" */
	struct strv ignored;   /* the same for ignored output, with native directories */
	uint32_t ignored_hash; /* changes when other files are ignored; 0 if it is unknown */
	uint64_t bytes;	       /* 0 until a sweep has measured it */
	bool discarded;	       /* its owner gave the work up, so that too stays only for a time */
	bool trimmed;	       /* only its work is left */
};

void trash_note_clear(struct trash_note *note);

#define _cleanup_trash_note_ _cleanup_(trash_note_clear)

/* Sets the name, the config and the time, for a @sandbox that goes to the trash now. */
int trash_note_start(const struct sbx_sandbox *sandbox, struct trash_note *note,
		     struct sbx_error *err);
/* A note of work is on the disk when this returns. Only the first paths of a long list are kept. */
int trash_note_write(int dir_fd, const struct trash_note *note, struct sbx_error *err);
/* 0, -ENOMEM, -EBADMSG, or another negative errno from reading it. */
int trash_note_read(int dir_fd, struct trash_note *out);
/* Such as "changes (a, src/) and ignored output (build/)". NULL without memory. */
char *trash_note_describe(const struct trash_note *note);

/* Starts zeroed. */
struct trash_entry {
	char *id;
	struct trash_note note; /* one that cannot be read counts as work */
	uint64_t last_used_ms;
	bool incomplete; /* it has no description: a crash came while it was made or removed */
};

void trash_entry_clear(struct trash_entry *entry);
/* -ENOENT if there is none. */
int trash_entry_read(struct sbx *sbx, const char *id, struct trash_entry *out,
		     struct sbx_error *err);
/* Opens the directory of the entry @id. A descriptor or a negative errno. */
int trash_entry_open(const struct sbx *sbx, const char *id);

/* Starts zeroed. */
struct trash_entries {
	struct trash_entry *items;
	size_t count;
};

/* The entries that the handle may see, oldest first. */
int trash_list(struct sbx *sbx, struct trash_entries *out, struct sbx_error *err);
void trash_entries_clear(struct trash_entries *entries);

enum trash_match {
	TRASH_EXACT,  /* the id, else the newest of that name */
	TRASH_PREFIX, /* those, else a unique start of an id; or NEWEST_REF */
};

/* Returns 1 with the whole entry that @ref stands for, or 0. */
int trash_find(struct sbx *sbx, const char *ref, enum trash_match match, struct trash_entry *out,
	       struct sbx_error *err);
/* Fails with -ENOENT, saying what is there and how to get it back. */
int error_in_trash(const struct trash_entry *entry, struct sbx_error *err);

/* These two are one rename each. The sandbox is stopped, and its handle is of no use afterwards. */
int trash_put(const struct sbx_sandbox *sandbox, const struct trash_note *note,
	      struct sbx_error *err);
int trash_take(const struct sbx_sandbox *sandbox, struct sbx_error *err);

/* Removes whatever there is of the entry @id, for good. */
int trash_erase(struct sbx *sbx, const char *id, struct sbx_error *err);

/* What is known of a sandbox that may be gone. */
struct trash_origin {
	const char *id;
	const char *description; /* from sandbox_description_text(), or NULL */
	const char *name;	 /* may be NULL. These three serve if there is no description */
	const char *plugin;
	const char *base;
};

/*
 * Opens a sandbox that is about to be given work: where it is, if it exists or is in the trash, and
 * otherwise made anew in the trash, with an empty workspace. A handle that has @in_trash set holds
 * STATE_LOCK_SANDBOX until it is freed, and its note already says that it holds work.
 */
int trash_open_for_work(struct sbx *sbx, const struct trash_origin *origin,
			struct sbx_sandbox **ret, struct sbx_error *err);
