/* Taking the reader's place and choices from one review of a sandbox to a later one. */
#pragma once

#include "tools/review/listing.h"
#include "tools/review/page.h"

/* Whether both have the same files, with none written between them. */
bool carry_is_needless(const struct listing *old, const struct listing *new);

/*
 * Gives @new the cursor, the open folds, the readings and the choices of @old. In a file that has
 * changed, only hunks that are exactly as they were stay chosen. Returns how many files lost some.
 */
int carry_listing(const struct listing *old, struct listing *new, struct sbx_error *err);

/* Puts the cursor of @new on the text that it had in @old, at the same height. Both are wrapped. */
void carry_place(const struct page *old, struct page *new);
