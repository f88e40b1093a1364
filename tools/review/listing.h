/*
 * The files of one review, as the rows of a list, and what the reader has seen of them. Files that
 * only moved with their directory, and the ignored output in one directory, fold into one row.
 */
#pragma once

#include "common/error.h"
#include "tools/review/scroll.h"

/* A file, or a fold. The entries of a fold's files follow its own. */
struct entry {
	size_t file;	/* for a fold, its first */
	size_t members; /* of a fold; 0 for a file */
	size_t fold;	/* the entry of the fold that holds this file, or NO_INDEX */
	bool open;
	int old_size, new_size; /* of the directories at the start of a fold's paths */
};

struct reading {
	char *digest; /* of the version that was last on the screen, or NULL */
	bool changed; /* the file is no longer what the reader had time to read */
};

/* Starts zeroed. */
struct listing {
	struct sbx_review *review;
	struct reading *readings; /* one for each file */
	bool read_only;		  /* it is a step of the history */
	struct entry *entries;
	size_t entry_count;
	size_t *rows; /* the entries outside closed folds */
	struct scroll scroll;
};

/* Fills the zeroed @out, as sbx_review_open() has it. The cursor is on the first file. */
int listing_open(struct sbx_sandbox *sandbox, int64_t since, int64_t until, unsigned flags,
		 struct listing *out, struct sbx_error *err);
void listing_clear(struct listing *listing);

/* These are for one that was opened without renames. A failure clears it. */
bool listing_may_have_renames(const struct listing *listing);
int listing_find_renames(struct listing *listing, struct sbx_error *err);

static inline size_t listing_count(const struct listing *listing)
{
	return listing->review ? sbx_review_count(listing->review) : 0;
}

static inline const struct sbx_file *listing_file(const struct listing *listing, size_t file)
{
	return sbx_review_file(listing->review, file);
}

/* NULL in an empty list. */
const struct entry *listing_cursor(const struct listing *listing);
/* The file at @path, or NO_INDEX. */
size_t listing_find(const struct listing *listing, const char *path);

/* Puts the cursor on the entry @index, and opens the fold that holds it. */
void listing_go_to(struct listing *listing, size_t index);
/* Opens or closes the fold at the entry @index, and puts the cursor on it. */
void listing_set_open(struct listing *listing, size_t index, bool open);
/* Call after changing which folds are open. */
void listing_find_rows(struct listing *listing);

/* sbx_review_load(), which notices if the file is not what the reader saw. */
int listing_load(struct listing *listing, size_t file, struct sbx_error *err);

enum sbx_chosen listing_chosen(const struct listing *listing, const struct entry *entry);
void listing_choose(struct listing *listing, const struct entry *entry, bool chosen);
void listing_choose_all(struct listing *listing, bool chosen);
/* How many files have anything chosen. */
size_t listing_count_chosen(const struct listing *listing);
enum sbx_chosen listing_hunk_chosen(const struct listing *listing, size_t file, size_t hunk);
