/*
 * Puts stars over each secret in a response, which a server may have copied from the request. The
 * size stays the same. It does no I/O.
 *
 * A secret can span two reads, so the last bytes of each wait for the next. How many wait does not
 * depend on the secret: a client could otherwise test guesses of its start, by the size of what
 * comes. Only when the server pauses are they compared, so that a stream does not stall.
 */
#pragma once

#include "common/buffer.h"
#include "common/strv.h"

/* Starts zeroed. Failures are sticky, and fail the buffer that is written to. */
struct redactor {
	struct strv secrets;
	size_t longest;
	struct buffer window; /* the last bytes that were given out, and then those that wait */
	size_t given;
};

enum redactor_moment {
	REDACTOR_FLOWING,
	REDACTOR_PAUSED,
	REDACTOR_ENDED,
};

/* A secret so short that any text might hold it by chance is not redacted. */
void redactor_add_secret(struct redactor *redactor, const char *secret);
void redactor_clear(struct redactor *redactor);

void redactor_put(struct redactor *redactor, const char *data, size_t size);
/* How many of the bytes that wait may go on now. */
size_t redactor_ready(const struct redactor *redactor, enum redactor_moment moment);
/* Appends the next @size of them to @out. */
void redactor_take(struct redactor *redactor, size_t size, struct buffer *out);

/* For a text that is whole: redacts @text from the byte @start on. */
void redactor_rewrite(struct redactor *redactor, struct buffer *text, size_t start);
