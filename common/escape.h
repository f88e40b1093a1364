/* Splits the bytes that go to or come from a terminal into text and escape sequences. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
	ESCAPE_MAX_SIZE = 256, /* a longer string is cut, and any other longer sequence dropped */
	ESCAPE_MAX_PARAMETERS = 32,
	ESCAPE_MAX_VALUE = 0x10ffff, /* a keyboard protocol sends code points */
};

enum escape_kind {
	ESCAPE_TEXT,	/* no sequence: characters and single controls */
	ESCAPE_SIMPLE,	/* ESC, intermediates and a final byte */
	ESCAPE_CONTROL, /* CSI */
	ESCAPE_STRING,	/* OSC, DCS and the like, without what ends it */
};

struct escape_parameter {
	int value;    /* -1 if it was left out; at most ESCAPE_MAX_VALUE */
	bool is_part; /* a colon joins it to the one before */
};

struct escape {
	enum escape_kind kind;
	const char *data; /* valid until the next call */
	size_t size;
	char leader;	   /* one of "<=>?", or 0 */
	char intermediate; /* the last one, or 0 */
	char final;	   /* of a string: the byte after ESC */
	size_t count;
	struct escape_parameter parameters[ESCAPE_MAX_PARAMETERS];
};

/* Starts zeroed. It holds the start of a sequence whose end has not come yet. */
struct escape_scanner {
	char bytes[ESCAPE_MAX_SIZE];
	size_t size;
	bool too_long;
};

/* Takes the next piece from *@data and *@size, and moves them on. False once they are used up. */
bool escape_next(struct escape_scanner *scanner, const char **data, size_t *size,
		 struct escape *ret);

/* The parameter at @index, not counting parts after a colon; or @fallback. */
int escape_parameter(const struct escape *escape, size_t index, int fallback);

/* Whether it is CSI with that leader (or 0), no intermediate, and that final byte. */
static inline bool escape_is(const struct escape *escape, char leader, char final)
{
	return escape->kind == ESCAPE_CONTROL && escape->leader == leader &&
	       !escape->intermediate && escape->final == final;
}
