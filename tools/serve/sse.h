/* Server-sent events. Each has one line of JSON as its data, so no output can forge another. */
#pragma once

#include "common/buffer.h"

/* Both return 0 or -ENOMEM. */
int sse_append(struct buffer *out, const char *name, const char *json);

/*
 * Appends an event {"text": ...} for a piece of a stream, if it completes any character. @held
 * keeps the start of a character that the piece cuts. An empty piece ends the stream.
 */
int sse_append_text(struct buffer *out, const char *name, struct buffer *held, const void *data,
		    size_t size);
