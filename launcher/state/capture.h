/*
 * A stream's output in a file of bounded size: a header, the first half of the limit, and a ring
 * that holds the last half. One process writes, and others may read meanwhile.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

struct capture_header {
	uint64_t total; /* bytes that the stream has carried */
	uint64_t limit;
};

/* Starts as { .fd = an empty file, .header.limit = the limit }. */
struct capture {
	int fd;
	struct capture_header header;
};

int capture_write(struct capture *capture, const char *data, size_t size);

/*
 * Appends what is kept of the stream from *@offset on, and moves that to the stream's end. Returns
 * 1 if some of it was no longer kept, else 0. Start @offset at 0.
 */
int capture_read(int fd, uint64_t *offset, struct buffer *out);
