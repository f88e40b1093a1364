/*
 * The record of one apply: for each path, what the host had, what it gets, and the sandbox's two
 * versions that this came from. It is a directory of its own, with a copy of every file that it
 * names, so the host can be moved either way by it alone. See docs/workspace-format.md.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "fs/change/content.h"

enum journal_side {
	SIDE_BEFORE,
	SIDE_AFTER,
	SIDE_ORIGINAL,
	SIDE_SANDBOX,
	SIDE_COUNT,
};

struct journal_version {
	mode_t mode;   /* 0 if nothing is there */
	uint32_t copy; /* the number of the file that holds the bytes; 0 if there are none */
	bool exact;    /* mode and owner are to be set; else the umask and the caller decide */
	uid_t uid;
	gid_t gid;
};

struct journal_entry {
	char *path;
	struct journal_version sides[SIDE_COUNT];
};

struct journal {
	struct journal_entry *items; /* sorted by the bytes of their paths */
	size_t count;
	int dir_fd;
	uint32_t copy_count;
	uint32_t token; /* sets the names of its temporary files apart */
};

/* clang-format off */
#define JOURNAL_INIT { .dir_fd = -1 }
/* clang-format on */

void journal_clear(struct journal *journal);

#define _cleanup_journal_ _cleanup_(journal_clear)

/* These return 0 or a negative errno. */

/* Takes a copy of @content, and describes it. */
int journal_keep(struct journal *journal, const struct content *content,
		 struct journal_version *ret);
int journal_add(struct journal *journal, const char *path,
		const struct journal_version sides[SIDE_COUNT]);
/* Writes the entries, and returns when all of the journal is on the disk. */
int journal_save(struct journal *journal);

/* Reads the entries from journal->dir_fd, or from their @text. -EBADMSG if they are damaged. */
int journal_load(struct journal *journal);
int journal_parse(struct journal *journal, const char *text, size_t size);

int journal_open(const struct journal *journal, const struct journal_version *version,
		 struct content *out);

/* Whether it is flushed file by file. Past a few dozen, flushing the whole disk is quicker. */
static inline bool journal_is_small(const struct journal *journal)
{
	return journal->count <= 32;
}

/* False for a path that the host already had as the sandbox wanted it. */
static inline bool entry_moves_host(const struct journal_entry *entry)
{
	const struct journal_version *before = &entry->sides[SIDE_BEFORE];
	const struct journal_version *after = &entry->sides[SIDE_AFTER];

	return before->mode != after->mode || before->copy != after->copy;
}

/* False for a directory that comes or goes along with the changes. */
static inline bool entry_is_change(const struct journal_entry *entry)
{
	return entry->sides[SIDE_ORIGINAL].mode != 0 || entry->sides[SIDE_SANDBOX].mode != 0;
}
