/* A list of files beside the page of the one under its cursor. */
#pragma once

#include "tools/review/listing.h"
#include "tools/review/page.h"

/* Starts zeroed. */
struct browser {
	struct listing listing;
	struct page page;
	const struct entry *shown; /* what the page is about, or NULL */
	uint64_t shown_at_ms;	   /* since when it has had its present text */
	int width;		   /* of the page, as last drawn */
};

void browser_clear(struct browser *browser);

/* Call after the list's cursor has moved: makes the page that of its entry, and wraps it. */
int browser_show(struct browser *browser, struct sbx_error *err);

/*
 * Takes @newer in place of the browser's list, and keeps the reader's place and choices. Returns
 * what carry_listing() does.
 */
int browser_replace(struct browser *browser, struct listing *newer, struct sbx_error *err);

/* listing_find_renames(), which starts the reader at the top. */
int browser_find_renames(struct browser *browser, struct sbx_error *err);

/* The reader's own act wrote these, so what they become is no surprise. */
void browser_forget(struct browser *browser, const struct sbx_changes *written);

/* The hunk under the page's cursor, or NO_INDEX. */
size_t browser_hunk(const struct browser *browser);
/* Scrolls to the start of @hunk. False if the page has no such hunk. */
bool browser_go_to_hunk(struct browser *browser, size_t hunk);
/* 0 for a fold. */
size_t browser_hunk_count(const struct browser *browser);

/* "src/ → lib/", "src/{a → b}/", or "build/". NULL without memory. */
char *fold_name(const struct listing *listing, const struct entry *fold);
