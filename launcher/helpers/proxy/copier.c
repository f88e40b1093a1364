/* Copying bytes with back-pressure. After a large read, it goes through a kernel pipe. */
#include <string.h>

#include "launcher/helpers/proxy/proxy.h"

enum {
	READ_SIZE = 64 << 10,
	/* A read this large suggests that much more follows. */
	BULK_THRESHOLD = 16 << 10,
};

void copier_clear(struct copier *copier, bool keep_input)
{
	if (copier->has_pipe) {
		closep(&copier->pipe[0]);
		closep(&copier->pipe[1]);
		++*copier->spare_pipes;
	}
	if (!keep_input)
		buffer_clear(&copier->in);
	buffer_clear(&copier->out);
	*copier = (struct copier){ copier->source, copier->sink, copier->spare_pipes,
				   .in = copier->in };
}

int copier_flush(struct copier *copier)
{
	if (copier->out.failed)
		return -ENOMEM;

	while (copier->piped > 0 || copier->written < copier->out.size) {
		ssize_t size = copier->piped > 0
				       ? async_socket_write_from_pipe(copier->sink, copier->pipe[0],
								      copier->piped)
				       : async_socket_write(copier->sink,
							    copier->out.data + copier->written,
							    copier->out.size - copier->written);
		if (size < 0) {
			copier->sink_failed = size != -EAGAIN;
			return (int)size;
		}
		if (copier->piped > 0)
			copier->piped -= (size_t)size;
		else
			copier->written += (size_t)size;
	}
	buffer_truncate(&copier->out, 0);
	copier->written = 0;
	return 0;
}

static ssize_t read_more(struct copier *copier)
{
	struct buffer *in = &copier->in;

	if (buffer_reserve(in, READ_SIZE) < 0)
		return -ENOMEM;

	ssize_t size = async_socket_read(copier->source, in->data + in->size, READ_SIZE);
	if (size > 0)
		in->size += (size_t)size;
	in->data[in->size] = '\0';
	return size;
}

int copier_read_head(struct copier *copier, int parse(const char *, size_t, struct http_head *),
		     struct http_head *out)
{
	size_t size;

	while ((size = http_head_size(copier->in.data, copier->in.size)) == 0) {
		if (copier->in.size >= HTTP_HEAD_LIMIT)
			return -E2BIG;

		ssize_t got = read_more(copier);
		if (got < 0)
			return (int)got;
		if (got == 0)
			return copier->in.size == 0 ? 0 : -EBADMSG;
	}

	int r = parse(copier->in.data, size, out);
	buffer_consume(&copier->in, size);
	return r < 0 ? r : 1;
}

void copier_pass_redacted(struct copier *copier, enum redactor_moment moment)
{
	size_t size = redactor_ready(copier->redactor, moment);
	bool chunked = copier->body.chunked;

	if (chunked && size > 0)
		buffer_printf(&copier->out, "%zx\r\n", size);
	redactor_take(copier->redactor, size, &copier->out);
	if (chunked && size > 0)
		buffer_append_string(&copier->out, "\r\n");
	if (chunked && moment == REDACTOR_ENDED)
		buffer_append_string(&copier->out, "0\r\n\r\n");
}

/* A secret can span chunks, so the data is taken out of them, and goes on in new ones. */
static int redact_input(struct copier *copier)
{
	const struct buffer *in = &copier->in;
	size_t taken = 0;

	while (taken < in->size && !http_body_is_done(&copier->body)) {
		uint64_t opaque = http_body_opaque(&copier->body);
		size_t run = opaque < in->size - taken ? (size_t)opaque : in->size - taken;

		redactor_put(copier->redactor, in->data + taken, run);
		ssize_t size = http_body_scan(&copier->body, in->data + taken, run > 0 ? run : 1);
		if (size < 0)
			return (int)size;
		taken += (size_t)size;
	}
	buffer_consume(&copier->in, taken);
	copier_pass_redacted(copier,
			     http_body_is_done(&copier->body) ? REDACTOR_ENDED : REDACTOR_FLOWING);
	return 1;
}

static int pass_input(struct copier *copier)
{
	ssize_t size = http_body_scan(&copier->body, copier->in.data, copier->in.size);
	if (size < 0)
		return (int)size;
	if (buffer_append(&copier->out, copier->in.data, (size_t)size) < 0)
		return -ENOMEM;
	buffer_consume(&copier->in, (size_t)size);
	return 1;
}

static void try_pipe(struct copier *copier)
{
	if (copier->has_pipe || copier->source->tls || copier->sink->tls ||
	    *copier->spare_pipes == 0)
		return;
	copier->has_pipe = bulk_pipe_open(copier->pipe) >= 0;
	*copier->spare_pipes -= copier->has_pipe;
}

static ssize_t read_body(struct copier *copier)
{
	uint64_t opaque = http_body_opaque(&copier->body);
	ssize_t size;

	if (copier->has_pipe && opaque >= BULK_THRESHOLD) {
		size = async_socket_read_to_pipe(copier->source, copier->pipe[1],
						 opaque < BULK_PIPE_SIZE ? (size_t)opaque
									 : BULK_PIPE_SIZE);
		if (size > 0) {
			copier->piped = (size_t)size;
			http_body_skip(&copier->body, copier->piped);
		}
		return size;
	}

	size = read_more(copier);
	if (size >= BULK_THRESHOLD)
		try_pipe(copier);
	return size;
}

int copier_copy_body(struct copier *copier)
{
	int r = copier_flush(copier);
	if (r < 0 || http_body_is_done(&copier->body))
		return r;
	if (copier->in.size > 0)
		return copier->redactor ? redact_input(copier) : pass_input(copier);

	ssize_t size = read_body(copier);
	if (size != 0)
		return size < 0 ? (int)size : 1;
	if (copier->body.state != BODY_UNTIL_CLOSE)
		return -EPIPE;
	copier->body.state = BODY_DONE;
	if (!copier->redactor)
		return 0;
	copier_pass_redacted(copier, REDACTOR_ENDED);
	return 1;
}
