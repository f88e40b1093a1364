/* Drawing each kind of pane into an area of the screen. */
#pragma once

#include "tools/review/pen.h"
#include "tools/review/screen.h"

void draw_files(struct listing *listing, struct area area, bool focused);
void draw_diff(struct browser *browser, const char *search, struct area area, bool focused);
/* A page of sentences, which has been wrapped. It has no cursor, and starts at its top. */
void draw_text(const struct page *page, struct area area);
void draw_table(struct screen *screen, struct area area, bool focused);
