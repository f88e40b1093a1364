/*
 * One loop does all reading and writing, and never waits for one alone, so a client that has
 * stopped reading cannot keep a signal from ending us. When calls or replies pile up, the loop
 * stops taking more in.
 */
#include "tools/mcp/session.h"

#include <limits.h>
#include <poll.h>

#include "tools/cli/signals.h"
#include "tools/mcp/lines.h"
#include "tools/mcp/queue.h"

enum {
	READ_BYTES = 64 << 10,
	MAX_BACKLOG_BYTES = 4 * REQUEST_MAX_BYTES,
};

struct session {
	struct queue queue;
	struct lines lines;
	struct buffer output;
	size_t output_sent;
	bool input_ended;
	bool over;
};

static void session_clear(struct session *session)
{
	queue_close(&session->queue);
	lines_clear(&session->lines);
	buffer_clear(&session->output);
}

static int send_message(struct session *session, const json_t *json, struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;
	int r = json_to_text(json, &text, err);

	if (r >= 0 && buffer_printf(&session->output, "%s\n", text) < 0)
		return error_oom(err);
	return r;
}

/* @batch collects the reply if @message is an entry of one, and is NULL otherwise. */
static int take_message(struct session *session, struct rpc_message *message, size_t size,
			json_t *batch, struct sbx_error *err)
{
	if (message->kind == MESSAGE_CALL)
		return queue_add(&session->queue, message, size, batch, err);
	if (message->kind == MESSAGE_CANCEL)
		queue_cancel(&session->queue, message->id);
	if (message->kind != MESSAGE_ANSWERED)
		return 0;
	if (!batch)
		return send_message(session, message->reply, err);
	return json_array_append(batch, message->reply) < 0 ? error_oom(err) : 0;
}

static int take_batch(struct session *session, const json_t *entries, size_t size,
		      struct sbx_error *err)
{
	_cleanup_json_ json_t *batch = json_array();
	int r = batch ? 0 : error_oom(err);

	for (size_t i = 0; r >= 0 && i < json_array_size(entries); i++) {
		_cleanup_(rpc_message_clear) struct rpc_message message = { 0 };

		rpc_message_read_entry(json_array_get(entries, i), &message);
		/* The first call bears the weight of the line. */
		r = take_message(session, &message, queue_owes(&session->queue, batch) ? 0 : size,
				 batch, err);
	}
	if (r < 0 || json_array_size(batch) == 0 || queue_owes(&session->queue, batch))
		return r;
	return send_message(session, batch, err);
}

static int take_line(struct session *session, struct sbx_error *err)
{
	_cleanup_(rpc_message_clear) struct rpc_message message = { 0 };
	const struct buffer *line = &session->lines.line;

	if (session->lines.too_long)
		rpc_message_refuse_oversized(&message);
	else
		rpc_message_read(line->data, line->size, &message);

	if (message.kind == MESSAGE_BATCH)
		return take_batch(session, message.entries, line->size, err);
	return take_message(session, &message, line->size, NULL, err);
}

static int on_input(struct session *session, struct sbx_error *err)
{
	char data[READ_BYTES];
	ssize_t size = read(STDIN_FILENO, data, sizeof(data));
	int r = 0;

	if (size < 0 && (errno == EINTR || errno == EAGAIN))
		return 0;
	if (size < 0 && errno != ECONNRESET)
		return error_errno(err, negative_errno(), "cannot read the input");
	if (size <= 0) {
		/* The last line may lack its newline. */
		session->input_ended = true;
		data[0] = '\n';
		size = 1;
	}

	for (size_t at = 0; r >= 0 && at < (size_t)size;) {
		at += lines_feed(&session->lines, data + at, (size_t)size - at);
		if (session->lines.complete)
			r = take_line(session, err);
	}
	return r;
}

/* Stdout is not ours to make non-blocking, but a pipe that polls as writable takes PIPE_BUF. */
static int on_output(struct session *session, struct sbx_error *err)
{
	size_t left = session->output.size - session->output_sent;

	/* With nothing to send, only a reader that has gone wakes us. */
	if (left == 0) {
		session->over = true;
		return 0;
	}

	ssize_t size = write(STDOUT_FILENO, session->output.data + session->output_sent,
			     left < PIPE_BUF ? left : PIPE_BUF);
	if (size >= 0)
		session->output_sent += (size_t)size;
	else if (errno == EPIPE || errno == ECONNRESET)
		session->over = true;
	else if (errno != EINTR && errno != EAGAIN)
		return error_errno(err, negative_errno(), "cannot write a reply");

	if (session->output_sent == session->output.size) {
		buffer_clear(&session->output);
		session->output_sent = 0;
	}
	return 0;
}

static int on_call_done(struct session *session, struct sbx_error *err)
{
	_cleanup_json_ json_t *reply = NULL;
	int r = queue_collect(&session->queue, &reply, err);

	return r >= 0 && reply ? send_message(session, reply, err) : r;
}

static int on_signal(struct session *session, struct sbx_error *err)
{
	(void)err;
	session->over = true;
	return 0;
}

static int step(struct session *session, int signal_fd, struct sbx_error *err)
{
	static int (*const handlers[])(struct session *, struct sbx_error *) = {
		on_signal,
		on_output,
		on_input,
		on_call_done,
	};
	bool has_room = session->output.size < MAX_BACKLOG_BYTES;
	bool reads = has_room && !session->input_ended && session->queue.weight < MAX_BACKLOG_BYTES;
	struct pollfd fds[ARRAY_SIZE(handlers)] = {
		{ signal_fd, POLLIN, 0 },
		{ STDOUT_FILENO, session->output.size > 0 ? POLLOUT : 0, 0 },
		{ reads ? STDIN_FILENO : -1, POLLIN, 0 },
		{ has_room ? session->queue.done_fds[0] : -1, POLLIN, 0 },
	};
	int r = 0;

	if (poll(fds, ARRAY_SIZE(fds), -1) < 0 && errno != EINTR)
		return error_errno(err, negative_errno(), "cannot wait for the client");
	for (size_t i = 0; r >= 0 && !session->over && i < ARRAY_SIZE(fds); i++)
		if (fds[i].revents != 0)
			r = handlers[i](session, err);

	if (session->input_ended && TAILQ_EMPTY(&session->queue.calls) && session->output.size == 0)
		session->over = true;
	return r;
}

int session_run(struct service *service, struct sbx_error *err)
{
	_cleanup_(session_clear) struct session session = { .lines.limit = REQUEST_MAX_BYTES };
	int r = queue_open(&session.queue, service, err);

	signals_take_over(service->signal_fd);
	while (r >= 0 && !session.over)
		r = step(&session, service->signal_fd, err);
	return r;
}
