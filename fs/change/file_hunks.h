/* One file of a review: its two versions, the hunks between them, and which lines are chosen. */
#pragma once

#include "fs/change/pairs.h"

/* Text that is to be applied in place of some lines. */
struct rewrite {
	size_t first, count;
	struct buffer text;
};

struct file_hunks {
	struct loaded_pair pair;
	bool unreadable;  /* @pair holds no bytes, and a note says why */
	bool indivisible; /* its lines are chosen together */

	struct sbx_hunk *hunks;
	size_t hunk_count;
	struct sbx_line *lines;
	size_t line_count;
	struct strv texts; /* of the headers and notes */
	/* The lines of those notes, or SIZE_MAX. */
	size_t rename_note, mode_note, bytes_note;

	size_t changed_count, chosen_count; /* of lines */
	struct rewrite *rewrites;	    /* in no order; they never overlap */
	size_t rewrite_count;
	char digest[REVISION_ID_SIZE + 1];
};

int file_hunks_new(struct tree *tree, const struct change_pair *pair, struct file_hunks **ret,
		   struct sbx_error *err);
void file_hunks_free(struct file_hunks *file);
DEFINE_CLEANUP(struct file_hunks *, file_hunks_free)

/* Lines past the end are ignored. */
void file_hunks_choose(struct file_hunks *file, size_t first, size_t count, bool chosen);
int file_hunks_rewrite(struct file_hunks *file, size_t first, size_t count, const char *text,
		       size_t size, struct sbx_error *err);
enum sbx_chosen file_hunks_chosen(const struct file_hunks *file);

/*
 * Fills the fresh @out with the old version, after the chosen changes (@chosen) or after all the
 * others. Returns 1 if those include a rename, 0 if not, or -ENOMEM.
 */
int file_hunks_compose(const struct file_hunks *file, bool chosen, struct content *out);
