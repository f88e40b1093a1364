/* Cutting a stream into lines, in bounded memory. */
#pragma once

#include "common/buffer.h"

/* Starts zeroed, but for @limit. */
struct lines {
	size_t limit;
	struct buffer line; /* without its newline */
	bool too_long;	    /* past @limit, and so dropped */
	bool complete;
};

/*
 * Takes @data up to and with its first newline, and returns how many bytes that was. If there was a
 * newline, lines->complete is set, and the next call starts a new line.
 */
size_t lines_feed(struct lines *lines, const char *data, size_t size);
void lines_clear(struct lines *lines);
