/*
 * The journal of one apply: for each path, what the host had, what it gets, and the sandbox's two
 * versions that this came from. It is a directory with a copy of every file that it names, so the
 * journal alone is enough to apply, to undo, or to repair either after a crash.
 * docs/workspace-format.md describes the files.
 */
#pragma once

#include "fs/change/content.h"

/* The two states of the host directory that a journal describes. */
enum host_state {
	BEFORE_APPLY,
	AFTER_APPLY,
};

struct journal_version {
	mode_t mode;   /* 0 if nothing is there */
	uint32_t copy; /* the number of the file that holds the bytes; 0 if there are none */
	bool exact;    /* mode and owner are to be set; else the umask and the caller decide */
	uid_t uid;     /* with a gid, -1 for those that a new file gets */
	gid_t gid;
};

struct journal_entry {
	char *path;
	struct journal_version before, after;	   /* on the host */
	struct journal_version original, sandbox;  /* in the workspace */
	struct timespec host_mtime, sandbox_mtime; /* of @before and @sandbox; zero if not known */
	bool ignored;				   /* it is ignored output */
};

/* A file that the sandbox wrote at @mtime, and that the apply need not write. */
struct rewritten_file {
	char *path;
	struct timespec mtime;
};

struct journal {
	struct journal_entry *items; /* sorted by the bytes of their paths */
	size_t count;
	int dir_fd;
	uint32_t copy_count;
	uint32_t token; /* random; makes the names of its temporary files unique */

	struct rewritten_file *rewritten; /* never saved: only their times change */
	size_t rewritten_count;
};

/* clang-format off */
#define JOURNAL_INIT { .dir_fd = -1 }
/* clang-format on */

void journal_clear(struct journal *journal);

#define _cleanup_journal_ _cleanup_(journal_clear)

/* These return 0 or a negative errno. */

/* Stores a copy of @content in the journal's directory, and describes it in @ret. */
int journal_store(struct journal *journal, const struct content *content,
		  struct journal_version *ret);
/* Appends @entry, with a copy of @path as its path. */
int journal_add(struct journal *journal, const char *path, struct journal_entry entry);
int journal_add_rewritten(struct journal *journal, const char *path, struct timespec mtime);
/* Writes the entries, and returns when all of the journal is on the disk. */
int journal_save(struct journal *journal);

/* Reads the entries from journal->dir_fd, or from their @text. -EBADMSG if they are damaged. */
int journal_load(struct journal *journal);
int journal_parse(struct journal *journal, const char *text, size_t size);

int journal_open(const struct journal *journal, const struct journal_version *version,
		 struct content *out);

/* As content_same(), for @version and @content. */
int journal_matches(const struct journal *journal, const struct journal_version *version,
		    const struct content *content);

/* Whether it is flushed file by file. Past a few dozen, flushing the whole disk is quicker. */
static inline bool journal_is_small(const struct journal *journal)
{
	return journal->count <= 32;
}

static inline const struct journal_version *entry_on_host(const struct journal_entry *entry,
							  enum host_state state)
{
	return state == BEFORE_APPLY ? &entry->before : &entry->after;
}

/* False for a path that the host already had as the sandbox wanted it. */
static inline bool entry_changes_host(const struct journal_entry *entry)
{
	return entry->before.mode != entry->after.mode || entry->before.copy != entry->after.copy;
}

/* False for a directory that is made or removed along with the changes. */
static inline bool entry_is_change(const struct journal_entry *entry)
{
	return entry->original.mode != 0 || entry->sandbox.mode != 0;
}
