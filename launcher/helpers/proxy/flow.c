/* Copying bytes with back-pressure. A flow that proves long moves on to a kernel pipe. */
#include "launcher/helpers/proxy/flow.h"

#include <string.h>

#include "launcher/helpers/proxy/system.h"

enum {
	READ_SIZE = 64 << 10,
	/* A read this large tells of more to come. */
	BULK_THRESHOLD = 16 << 10,
};

void flow_clear(struct flow *flow, bool keep_input)
{
	if (flow->has_pipe) {
		closep(&flow->pipe[0]);
		closep(&flow->pipe[1]);
		++*flow->spare_pipes;
	}
	if (!keep_input)
		buffer_clear(&flow->in);
	buffer_clear(&flow->out);
	*flow = (struct flow){ flow->source, flow->sink, flow->spare_pipes, .in = flow->in };
}

int flow_flush(struct flow *flow)
{
	if (flow->out.failed)
		return -ENOMEM;

	while (flow->piped > 0 || flow->written < flow->out.size) {
		ssize_t size =
			flow->piped > 0
				? channel_write_from_pipe(flow->sink, flow->pipe[0], flow->piped)
				: channel_write(flow->sink, flow->out.data + flow->written,
						flow->out.size - flow->written);
		if (size < 0) {
			flow->sink_failed = size != -EAGAIN;
			return (int)size;
		}
		if (flow->piped > 0)
			flow->piped -= (size_t)size;
		else
			flow->written += (size_t)size;
	}
	buffer_truncate(&flow->out, 0);
	flow->written = 0;
	return 0;
}

static ssize_t read_more(struct flow *flow)
{
	struct buffer *in = &flow->in;

	if (buffer_reserve(in, READ_SIZE) < 0)
		return -ENOMEM;

	ssize_t size = channel_read(flow->source, in->data + in->size, READ_SIZE);
	if (size > 0)
		in->size += (size_t)size;
	in->data[in->size] = '\0';
	return size;
}

static void consume(struct buffer *in, size_t size)
{
	memmove(in->data, in->data + size, in->size - size);
	buffer_truncate(in, in->size - size);
}

int flow_read_head(struct flow *flow, int parse(const char *, size_t, struct http_head *),
		   struct http_head *out)
{
	size_t size;

	while ((size = http_head_size(flow->in.data, flow->in.size)) == 0) {
		if (flow->in.size >= HTTP_HEAD_LIMIT)
			return -E2BIG;

		ssize_t got = read_more(flow);
		if (got < 0)
			return (int)got;
		if (got == 0)
			return flow->in.size == 0 ? 0 : -EBADMSG;
	}

	int r = parse(flow->in.data, size, out);
	consume(&flow->in, size);
	return r < 0 ? r : 1;
}

static int pass_input(struct flow *flow)
{
	ssize_t size = http_body_scan(&flow->body, flow->in.data, flow->in.size);
	if (size < 0)
		return (int)size;
	if (buffer_append(&flow->out, flow->in.data, (size_t)size) < 0)
		return -ENOMEM;
	consume(&flow->in, (size_t)size);
	return 1;
}

static void try_pipe(struct flow *flow)
{
	if (flow->has_pipe || flow->source->tls || flow->sink->tls || *flow->spare_pipes == 0)
		return;
	flow->has_pipe = bulk_pipe_open(flow->pipe) >= 0;
	*flow->spare_pipes -= flow->has_pipe;
}

static ssize_t read_body(struct flow *flow)
{
	uint64_t opaque = http_body_opaque(&flow->body);
	ssize_t size;

	if (flow->has_pipe && opaque >= BULK_THRESHOLD) {
		size = channel_read_to_pipe(flow->source, flow->pipe[1],
					    opaque < BULK_PIPE_SIZE ? (size_t)opaque
								    : BULK_PIPE_SIZE);
		if (size > 0) {
			flow->piped = (size_t)size;
			http_body_skip(&flow->body, flow->piped);
		}
		return size;
	}

	size = read_more(flow);
	if (size >= BULK_THRESHOLD)
		try_pipe(flow);
	return size;
}

int flow_move(struct flow *flow)
{
	int r = flow_flush(flow);
	if (r < 0 || http_body_is_done(&flow->body))
		return r;
	if (flow->in.size > 0)
		return pass_input(flow);

	ssize_t size = read_body(flow);
	if (size != 0)
		return size < 0 ? (int)size : 1;
	if (flow->body.state != BODY_UNTIL_CLOSE)
		return -EPIPE;
	flow->body.state = BODY_DONE;
	return 0;
}
