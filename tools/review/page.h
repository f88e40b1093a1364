/*
 * Text to read: a diff, a question, the list of keys. Its lines are wrapped into rows, so nothing
 * ever lies beyond the edge of the screen.
 */
#pragma once

#include "common/buffer.h"
#include "tools/review/look.h"
#include "tools/review/scroll.h"

struct span {
	size_t start, end;
};

struct page_line {
	const char *text;
	size_t size;
	char *owned; /* @text, if the line is a sentence of our own; those wrap at spaces */
	enum look look;
	int indent;	    /* columns left free, for the gutter */
	size_t hunk;	    /* of the file that the page shows, or NO_INDEX */
	size_t source;	    /* the same for the line */
	struct span *words; /* the changed ones, in order */
	size_t word_count;
	size_t blanks; /* at the end of an added line; they are marked too */
};

struct page_row {
	size_t line;
	struct span bytes;
};

/* Starts zeroed. @failed is sticky, as in struct buffer. */
struct page {
	struct page_line *lines;
	size_t line_count;
	struct page_row *rows;
	struct scroll scroll; /* in the rows */
	int width;	      /* that the rows were made for */
	bool failed;
};

/* Takes what @line owns. */
void page_add(struct page *page, struct page_line line);
_printf_(3, 4) void page_say(struct page *page, enum look look, const char *format, ...);
void page_clear(struct page *page);

#define _cleanup_page_ _cleanup_(page_clear)

/* Makes the rows, unless they fit @width already. The cursor stays on its text. 0 or -ENOMEM. */
int page_wrap(struct page *page, int width);

/* The rest is for a page that has been wrapped. */

/* NULL on an empty page. */
const struct page_line *page_cursor_line(const struct page *page);
/* The row that holds byte @offset of @line. */
size_t page_row_of(const struct page *page, size_t line, size_t offset);
