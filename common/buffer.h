/* Growing byte strings and arrays. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/cleanup.h"

/*
 * Starts zeroed. Once it holds anything, a NUL follows the data. A failed append sets @failed and
 * fails every later one, so a run of appends needs one check at its end.
 */
struct buffer {
	char *data;
	size_t size;
	size_t capacity;
	bool failed;
};

/* These return 0 or -ENOMEM. */
int buffer_append(struct buffer *buffer, const void *data, size_t size);
int buffer_append_string(struct buffer *buffer, const char *text);
_printf_(2, 3) int buffer_printf(struct buffer *buffer, const char *format, ...);
_printf_(2, 0) int buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);
/* Makes room for @extra more bytes and the NUL. */
int buffer_reserve(struct buffer *buffer, size_t extra);

void buffer_truncate(struct buffer *buffer, size_t size);
/* Removes the first @size bytes, which it must have. */
void buffer_consume(struct buffer *buffer, size_t size);
/* Hands over the data as a string, and empties the buffer. NULL if an append failed. */
char *buffer_take(struct buffer *buffer);
void buffer_clear(struct buffer *buffer);

#define _cleanup_buffer_ _cleanup_(buffer_clear)

/*
 * Makes room for one more item in the array at *@items (a pointer of any type), which holds @count.
 * The capacity follows from the count, so the array must only ever have grown by this function.
 */
int array_grow(void *items, size_t count, size_t item_size);
