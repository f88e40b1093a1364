/*
 * Buffered results. The first failure sticks and drops what follows, so a run of writes needs one
 * check at its end.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/error.h"

struct output {
	int fd;
	const char *name; /* for messages */
	bool terminal;	  /* a person is reading it */
	bool colour;
	int error;
	struct buffer pending;
	struct buffer partial; /* the start of a character that the next piece may complete */
};

#define STYLE_BOLD "\033[1m"
#define STYLE_RED "\033[31m"
#define STYLE_GREEN "\033[32m"
#define STYLE_YELLOW "\033[33m"
#define STYLE_CYAN "\033[36m"
#define STYLE_RESET "\033[m"

/* While SIGPIPE and SIGXFSZ are blocked, they fail a write instead of ending the process. */
void output_block_signals(bool block);

/* @fd stays the caller's. */
void output_open(struct output *out, int fd, const char *name);
/* Drops what was not flushed. */
void output_clear(struct output *out);

#define _cleanup_output_ _cleanup_(output_clear)

/* These two are for our own text. */
void output_write(struct output *out, const void *data, size_t size);
_printf_(2, 3) void output_printf(struct output *out, const char *format, ...);
/* Writes @style if the output takes colour. */
void output_style(struct output *out, const char *style);

/* A piece of a stream that a sandbox wrote: exact, but escaped on a terminal. An sbx_write_fn. */
int output_untrusted(void *out, const void *data, size_t size);
/* Ends such a stream. */
void output_end_untrusted(struct output *out);

/* One line's text that a person is to judge, escaped wherever it goes. */
void output_visible(struct output *out, const char *text, size_t size);
/* A name that a sandbox may have chosen, quoted as git does. */
void output_quoted(struct output *out, const char *name);
/* A sentence that may hold such a name, escaped, and the end of the line. */
void output_line(struct output *out, const char *text);
/* A JSON text, on a line of its own. */
void output_json(struct output *out, const char *json);

int output_flush(struct output *out, struct sbx_error *err);
