/* Writing and reading the bounded file of capture.h. */
#include "launcher/state/capture.h"

#include "common/file.h"
#include "common/lock.h"
#include "common/text.h"
#include "launcher/policy/command.h"

static uint64_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Where the stream's byte @offset lies in the file, and how many follow it there. */
static uint64_t locate(const struct capture_header *header, uint64_t offset, uint64_t *ret_run)
{
	uint64_t head = header->limit / 2, ring = header->limit - head;
	uint64_t position = offset < head || ring == 0 ? offset : head + (offset - head) % ring;

	*ret_run = header->limit - position;
	return sizeof(*header) + position;
}

int capture_write(struct capture *capture, const char *data, size_t size)
{
	struct capture_header *header = &capture->header;
	uint64_t end = header->total + size, run;

	int r = lock_take(capture->fd, 0, LOCK_FLAG_WAIT);
	for (uint64_t at = header->total; r == 0 && header->limit > 0 && at < end; at += run) {
		uint64_t ring = header->limit - header->limit / 2;

		/* Skip the bytes that the rest of @data would overwrite in the ring. */
		if (at >= header->limit && end - at > ring)
			at = end - ring;

		uint64_t position = locate(header, at, &run);
		run = smaller(run, end - at);
		r = pwrite_all(capture->fd, data + (at - header->total), run, position);
	}

	header->total = end;
	if (r == 0)
		r = pwrite_all(capture->fd, header, sizeof(*header), 0);
	lock_release(capture->fd, 0);
	return r;
}

static int append_range(int fd, const struct capture_header *header, uint64_t from, uint64_t to,
			struct buffer *out)
{
	for (uint64_t run; from < to; from += run) {
		uint64_t position = locate(header, from, &run);

		run = smaller(run, to - from);
		int r = buffer_reserve(out, run);
		if (r < 0)
			return r;

		ssize_t n = pread_full(fd, out->data + out->size, run, position);
		out->size += n > 0 ? (size_t)n : 0;
		out->data[out->size] = '\0';
		if (n < 0 || (uint64_t)n < run)
			return n < 0 ? (int)n : -EBADMSG;
	}
	return 0;
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Output was left out at @gap. A UTF-8 character that this split, on either side, goes whole. */
static void drop_split_characters(struct buffer *out, size_t start, size_t gap)
{
	size_t left = gap - utf8_unfinished_tail(out->data + start, gap - start), right = gap;

	while (right < out->size && right - gap < 3 && continues_character(out->data[right]))
		right++;

	memmove(out->data + left, out->data + right, out->size - right + 1);
	out->size -= right - left;
}

static int read_locked(int fd, uint64_t *offset, struct buffer *out)
{
	struct capture_header header;
	size_t start = out->size;

	ssize_t n = pread_full(fd, &header, sizeof(header), 0);
	if (n < (ssize_t)sizeof(header))
		return n < 0 ? (int)n : 0;
	if (header.limit > COMMAND_MAX_OUTPUT_LIMIT)
		return -EBADMSG;

	uint64_t head = smaller(header.limit / 2, header.total), from = *offset;
	uint64_t tail =
		header.total - smaller(header.total - head, header.limit - header.limit / 2);
	bool cut = tail > head && tail > from;

	int r = append_range(fd, &header, from, head, out);
	size_t gap = out->size;
	if (r == 0)
		r = append_range(fd, &header, from > tail ? from : tail, header.total, out);
	if (r < 0)
		return r;

	if (cut && out->data)
		drop_split_characters(out, start, gap);
	*offset = header.total;
	return cut;
}

int capture_read(int fd, uint64_t *offset, struct buffer *out)
{
	int r = lock_take(fd, 0, LOCK_FLAG_SHARED | LOCK_FLAG_WAIT);
	if (r < 0)
		return r;

	r = read_locked(fd, offset, out);
	lock_release(fd, 0);
	return r;
}
