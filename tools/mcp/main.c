/*
 * sbx-mcp: the program behind `sbxctl mcp`, which serves one client on stdin and stdout.
 *
 * One loop does all reading and writing, and never waits for one alone, so a client that has
 * stopped reading cannot keep a signal from ending us. When calls or replies pile up, the loop
 * stops taking more in.
 */
#include <limits.h>
#include <poll.h>

#include "common/text.h"
#include "tools/cli/signals.h"
#include "tools/mcp/queue.h"

enum {
	READ_BYTES = 64 << 10,
	MAX_BACKLOG_BYTES = 4 * REQUEST_MAX_BYTES,
};

struct mcp_connection {
	const struct shell *shell;
	struct queue queue;
	struct lines lines;
	struct buffer output;
	size_t output_sent;
	bool input_ended;
	bool over;
};

/* @batch collects the reply if @message is an entry of one, and is NULL otherwise. */
static int take_message(struct mcp_connection *connection, struct rpc_message *message, size_t size,
			json_t *batch, struct sbx_error *err)
{
	if (message->kind == MESSAGE_CALL)
		return queue_add(&connection->queue, message, size, batch, err);
	if (message->kind == MESSAGE_CANCEL)
		queue_cancel(&connection->queue, message->id);
	if (message->kind != MESSAGE_ANSWERED)
		return 0;
	if (!batch)
		return json_append_line(&connection->output, message->reply, err);
	return json_array_append(batch, message->reply) < 0 ? error_oom(err) : 0;
}

static int take_batch(struct mcp_connection *connection, const json_t *entries, size_t size,
		      struct sbx_error *err)
{
	_cleanup_json_ json_t *batch = json_array();
	int r = batch ? 0 : error_oom(err);

	for (size_t i = 0; r >= 0 && i < json_array_size(entries); i++) {
		_cleanup_(rpc_message_clear) struct rpc_message message = {
			.shell = connection->shell
		};

		rpc_message_read_entry(json_array_get(entries, i), &message);
		/* The size of the line is counted once, with its first call. */
		r = take_message(connection, &message,
				 queue_has_call_of(&connection->queue, batch) ? 0 : size, batch,
				 err);
	}
	if (r < 0 || json_array_size(batch) == 0 || queue_has_call_of(&connection->queue, batch))
		return r;
	return json_append_line(&connection->output, batch, err);
}

static int take_line(struct mcp_connection *connection, struct sbx_error *err)
{
	_cleanup_(rpc_message_clear) struct rpc_message message = { .shell = connection->shell };
	const struct buffer *line = &connection->lines.line;

	if (connection->lines.too_long)
		rpc_message_refuse_oversized(&message);
	else
		rpc_message_read(line->data, line->size, &message);

	size_t size = fields_parsed_bytes(line->data, line->size);
	lines_clear(&connection->lines);
	if (message.kind == MESSAGE_BATCH)
		return take_batch(connection, message.entries, size, err);
	return take_message(connection, &message, size, NULL, err);
}

static int on_input(struct mcp_connection *connection, struct sbx_error *err)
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
		connection->input_ended = true;
		data[0] = '\n';
		size = 1;
	}

	for (size_t at = 0; r >= 0 && at < (size_t)size;) {
		at += lines_feed(&connection->lines, data + at, (size_t)size - at);
		if (connection->lines.complete)
			r = take_line(connection, err);
	}
	return r;
}

/* Stdout is not ours to make non-blocking, but a pipe that polls as writable takes PIPE_BUF. */
static int on_output(struct mcp_connection *connection, struct sbx_error *err)
{
	size_t left = connection->output.size - connection->output_sent;

	/* With nothing to send, only a reader that has gone wakes us. */
	if (left == 0) {
		connection->over = true;
		return 0;
	}

	ssize_t size = write(STDOUT_FILENO, connection->output.data + connection->output_sent,
			     left < PIPE_BUF ? left : PIPE_BUF);
	if (size >= 0)
		connection->output_sent += (size_t)size;
	else if (errno == EPIPE || errno == ECONNRESET)
		connection->over = true;
	else if (errno != EINTR && errno != EAGAIN)
		return error_errno(err, negative_errno(), "cannot write a reply");

	if (connection->output_sent == connection->output.size) {
		buffer_clear(&connection->output);
		connection->output_sent = 0;
	}
	return 0;
}

static int on_call_done(struct mcp_connection *connection, struct sbx_error *err)
{
	_cleanup_json_ json_t *reply = NULL;
	int r = queue_collect(&connection->queue, &reply, err);

	return r >= 0 && reply ? json_append_line(&connection->output, reply, err) : r;
}

static int step(struct mcp_connection *connection, int signal_fd, struct sbx_error *err)
{
	bool has_room = connection->output.size < MAX_BACKLOG_BYTES;
	bool reads = has_room && !connection->input_ended &&
		     connection->queue.memory < MAX_BACKLOG_BYTES;
	struct pollfd fds[] = {
		{ signal_fd, POLLIN, 0 },
		{ STDOUT_FILENO, connection->output.size > 0 ? POLLOUT : 0, 0 },
		{ reads ? STDIN_FILENO : -1, POLLIN, 0 },
		{ has_room ? connection->queue.done_fds[0] : -1, POLLIN, 0 },
	};
	int r = 0;

	if (poll(fds, ARRAY_SIZE(fds), -1) < 0 && errno != EINTR)
		return error_errno(err, negative_errno(), "cannot wait for the client");
	connection->over = fds[0].revents != 0;
	if (!connection->over && fds[1].revents)
		r = on_output(connection, err);
	if (r >= 0 && !connection->over && fds[2].revents)
		r = on_input(connection, err);
	if (r >= 0 && !connection->over && fds[3].revents)
		r = on_call_done(connection, err);

	if (connection->input_ended && TAILQ_EMPTY(&connection->queue.calls) &&
	    connection->output.size == 0)
		connection->over = true;
	return r;
}

/* Returns once the input has ended and is answered, the client has left, or a signal came. */
static int mcp_connection_run(struct service *service, struct sbx_error *err)
{
	struct mcp_connection connection = { .shell = &service->shell,
					     .lines.limit = REQUEST_MAX_BYTES };
	int r = queue_open(&connection.queue, service, err);

	signals_take_over(service->signal_fd);
	while (r >= 0 && !connection.over)
		r = step(&connection, service->signal_fd, err);
	queue_close(&connection.queue);
	lines_clear(&connection.lines);
	buffer_clear(&connection.output);
	return r;
}

static int check_usage(const struct arguments *arguments, struct sbx_error *err)
{
	const char *extra = arguments->flags[FLAG_NAME] ? "name" : NULL;

	STRV_FOREACH(option, &arguments->given)
		if (!streq(option, "config"))
			extra = option;
	if (extra && arguments->flags[FLAG_SANDBOX])
		return error_set(err, -EINVAL,
				 "--%s describes a new sandbox; leave out either it or --sandbox",
				 extra);
	return 0;
}

int main(int argc, char **argv)
{
	return service_main("mcp", argv + (argc > 0), check_usage, mcp_connection_run);
}
