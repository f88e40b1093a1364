/* The keys that move about, choose and search. They write nothing. */
#pragma once

#include "tools/review/screen.h"

/* For these, @how is the direction: 1 or -1. */
key_fn move_by_row, move_by_screen, move_to_end, move_page, move_to_hunk, move_to_step,
	move_sideways, move_round, search_again;

/* @how is an enum tab. */
key_fn move_to_tab;

key_fn move_into, move_to_run_unasked, toggle_wide, toggle_ignored, search_start;

/* Each chooses something, or gives it up. */
key_fn choose_here, choose_line, choose_all;

/* Chooses the file or fold under the cursor; or the hunk, if the diff has the cursor. */
void choose_under_cursor(struct screen *screen, bool chosen);
