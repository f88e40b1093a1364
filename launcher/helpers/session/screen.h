/* What a terminal would show after a session's output, and the bytes that show it on another. */
#pragma once

#include <vterm.h>

#include "common/buffer.h"
#include "common/escape.h"

/* screen.c */

struct screen;

/* NULL if memory runs out. */
struct screen *screen_new(void);
void screen_free(struct screen *screen);
/* Appends to @replies what a terminal would answer. */
void screen_write(struct screen *screen, const char *data, size_t size, struct buffer *replies);
void screen_resize(struct screen *screen, int rows, int columns);
/* Turns every mode off. What an alternate screen shows becomes ordinary text. */
void screen_end(struct screen *screen);
/* Appends what brings a usual terminal of the same size to this state, scrollback included. */
void screen_draw(const struct screen *screen, struct buffer *to);

/* page.c */

/* A row as text with SGR sequences. It starts and ends with the plain pen. */
struct line {
	char *text; /* NULL if the row is blank */
	int width;
};

struct page {
	struct line *lines;
	int rows;
	VTermPos cursor;
};

struct line line_from_cells(const VTermScreenCell *cells, int count);
/* Fills the empty @out with what @vterm shows, up to @max_columns. */
void page_capture(VTerm *vterm, int max_columns, struct page *out);
void page_clear(struct page *page);
/* The number of rows down to the last that is not blank, or that has the cursor. */
int page_used_rows(const struct page *page);
/* Appends the lines as running text, which wraps in a terminal of that size, and the cursor. */
void page_append_flowing(const struct page *page, int rows, int columns, struct buffer *to);
/* Appends the first @rows lines, each at its place. */
void page_append_placed(const struct page *page, int rows, struct buffer *to);

/* pen.c */

/* The colours and attributes of text. */
struct pen {
	VTermScreenCellAttrs attributes;
	VTermColor foreground, background;
};

struct pen pen_plain(void);
struct pen pen_current(VTerm *vterm);
bool pen_equal(const struct pen *a, const struct pen *b);
/* Appends the SGR sequence that gives @pen, whatever came before. */
void pen_append(const struct pen *pen, struct buffer *to);
/* Gives @vterm the SGR sequence @escape, in the forms that it understands. */
void pen_update(VTerm *vterm, const struct escape *escape);
