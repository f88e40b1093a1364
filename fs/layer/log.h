/* The bytes of the log file: a header, then checksummed frames that count whole or not at all. */
#pragma once

#include <stddef.h>

#include "common/buffer.h"

enum {
	LOG_VERSION = 2,
	LOG_HEADER_SIZE = 12,
	LOG_FRAME_HEADER_SIZE = 12,
};

/* If memory runs out these two set @out->failed. */
void log_put_header(struct buffer *out);
void log_begin_frame(struct buffer *out);
/* Completes the frame that was begun at @start. 0, -ENOMEM or -EFBIG. */
int log_end_frame(struct buffer *out, size_t start);

/* 1 for an earlier version, 0 for this, -EPROTONOSUPPORT for a later, and -EBADMSG for no log. */
int log_check_header(const char *data, size_t size);

/*
 * Checks the frame at the start of @data, which runs to the end of the file. Returns 1 and the size
 * of its payload, 0 if the log ends here (a crash may have cut the last write short), or -EBADMSG
 * if the frame is damaged and more follows.
 */
int log_check_frame(const char *data, size_t size, size_t *ret_payload_size);
