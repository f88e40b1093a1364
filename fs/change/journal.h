/*
 * The journal of one apply: for each path, what the host had, what it gets, and the sandbox's two
 * versions that this came from. It is a directory with a copy of every file that it names, so the
 * journal alone is enough to apply, to undo, or to repair either after a crash.
 * docs/workspace-format.md describes the files.
 */
#pragma once

#include "fs/change/copies.h"

/* The two states of the host directory that a journal describes. */
enum host_state {
	BEFORE_APPLY,
	AFTER_APPLY,
};

struct journal_version {
	mode_t mode;	  /* 0 if nothing is there */
	copy_number copy; /* of the bytes; 0 if there are none */
	bool exact;	  /* mode and owner are to be set; else the umask and the caller decide */
	uid_t uid;	  /* with a gid, -1 for those that a new file gets */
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
	struct copies copies; /* in the journal's directory */
	uint32_t token;	      /* random; makes the names of its temporary files unique */

	struct rewritten_file *rewritten; /* never saved: only their times change */
	size_t rewritten_count;
};

/* clang-format off */
#define JOURNAL_INIT { .copies = COPIES_IN(-1) }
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

/* Reads the journal in the borrowed @dir_fd, or the @text of its entries. -EBADMSG for damage. */
int journal_load(struct journal *journal, int dir_fd);
int journal_parse(struct journal *journal, const char *text, size_t size);

int journal_open(const struct journal *journal, const struct journal_version *version,
		 struct content *out);

/* As content_same(), for @version and @content. */
int journal_matches(const struct journal *journal, const struct journal_version *version,
		    const struct content *content);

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
