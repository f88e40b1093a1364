/* Growing byte strings and arrays. */
#include "common/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int fail(struct buffer *buffer)
{
	buffer->failed = true;
	return -ENOMEM;
}

int buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (buffer->failed || extra >= SIZE_MAX / 4 - buffer->size)
		return fail(buffer);

	size_t needed = buffer->size + extra + 1;
	if (buffer->data && needed <= buffer->capacity)
		return 0;

	size_t capacity = buffer->capacity < 32 ? 64 : buffer->capacity * 2;
	if (capacity < needed)
		capacity = needed;

	char *data = realloc(buffer->data, capacity);
	if (!data)
		return fail(buffer);

	data[buffer->size] = '\0';
	buffer->data = data;
	buffer->capacity = capacity;
	return 0;
}

int buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	int r = buffer_reserve(buffer, size);
	if (r < 0)
		return r;

	if (size > 0)
		memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
	return 0;
}

int buffer_append_string(struct buffer *buffer, const char *text)
{
	return buffer_append(buffer, text, strlen(text));
}

int buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
	char *text;

	int size = vasprintf(&text, format, arguments);
	if (size < 0)
		return fail(buffer);

	int r = buffer_append(buffer, text, (size_t)size);
	free(text);
	return r;
}

int buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int r = buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
	return r;
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size >= buffer->size)
		return;
	buffer->size = size;
	buffer->data[size] = '\0';
}

void buffer_consume(struct buffer *buffer, size_t size)
{
	if (size == 0)
		return;
	memmove(buffer->data, buffer->data + size, buffer->size - size);
	buffer_truncate(buffer, buffer->size - size);
}

char *buffer_take(struct buffer *buffer)
{
	char *text = buffer_reserve(buffer, 0) < 0 ? NULL : TAKE_PTR(buffer->data);

	buffer_clear(buffer);
	return text;
}

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

int array_grow(void *items, size_t count, size_t item_size)
{
	void **array = items;
	size_t size;

	/* The capacity is the next power of two, so the array is full when the count is one. */
	if (*array && (count & (count - 1)) != 0)
		return 0;
	if (__builtin_mul_overflow(count > 0 ? count * 2 : 1, item_size, &size))
		return -ENOMEM;

	void *grown = realloc(*array, size);
	if (!grown)
		return -ENOMEM;
	*array = grown;
	return 0;
}
