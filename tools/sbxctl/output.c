/* Buffered results, with what a sandbox wrote made harmless on its way to a terminal. */
#include "tools/sbxctl/output.h"

#include <poll.h>
#include <signal.h>

#include "common/json.h"
#include "common/text.h"
#include "tools/cli/console.h"

enum {
	FLUSH_SIZE = 64 << 10,
};

void output_block_signals(bool block)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	pthread_sigmask(block ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

void output_open(struct output *out, int fd, const char *name)
{
	*out = (struct output){
		.fd = fd,
		.name = name,
		.terminal = isatty(fd),
		.colour = terminal_takes_colour(fd),
	};
}

void output_clear(struct output *out)
{
	buffer_clear(&out->pending);
	buffer_clear(&out->partial);
}

static void drain(struct output *out)
{
	if (!out->error && (out->pending.failed || out->partial.failed))
		out->error = -ENOMEM;

	for (size_t done = 0; !out->error && done < out->pending.size;) {
		ssize_t size = write(out->fd, out->pending.data + done, out->pending.size - done);

		if (size >= 0)
			done += (size_t)size;
		else if (errno == EAGAIN) /* Whoever shares the pipe made it non-blocking. */
			poll(&(struct pollfd){ .fd = out->fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			out->error = negative_errno();
	}
	buffer_truncate(&out->pending, 0);
}

static void drain_if_full(struct output *out)
{
	if (out->pending.size >= FLUSH_SIZE || out->pending.failed)
		drain(out);
}

int output_flush(struct output *out, struct sbx_error *err)
{
	drain(out);
	return out->error ? error_errno(err, out->error, "cannot write to %s", out->name) : 0;
}

void output_write(struct output *out, const void *data, size_t size)
{
	buffer_append(&out->pending, data, size);
	drain_if_full(out);
}

void output_printf(struct output *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&out->pending, format, arguments);
	va_end(arguments);
	drain_if_full(out);
}

void output_style(struct output *out, const char *style)
{
	if (out->colour)
		output_write(out, style, strlen(style));
}

/* Line feeds and tabs pass; nothing else that moves the cursor does. */
static void append_escaped(struct buffer *to, const char *data, size_t size)
{
	size_t start = 0;

	for (size_t i = 0; i < size; i++) {
		if (data[i] != '\n' && data[i] != '\t')
			continue;
		text_append_printable(to, data + start, i - start);
		buffer_append(to, data + i, 1);
		start = i + 1;
	}
	if (start < size)
		text_append_printable(to, data + start, size - start);
}

int output_untrusted(void *output, const void *data, size_t size)
{
	struct output *out = output;
	struct buffer *text = &out->partial;

	if (!out->terminal) {
		output_write(out, data, size);
	} else if (size > 0 && buffer_append(text, data, size) == 0) {
		size_t whole = text->size - utf8_unfinished_tail(text->data, text->size);

		append_escaped(&out->pending, text->data, whole);
		buffer_consume(text, whole);
		drain_if_full(out);
	}
	return out->error;
}

void output_end_untrusted(struct output *out)
{
	append_escaped(&out->pending, out->partial.data, out->partial.size);
	buffer_truncate(&out->partial, 0);
}

void output_visible(struct output *out, const char *text, size_t size)
{
	text_append_visible(&out->pending, text, size);
	drain_if_full(out);
}

void output_quoted(struct output *out, const char *name)
{
	text_append_quoted(&out->pending, name);
	drain_if_full(out);
}

void output_line(struct output *out, const char *text)
{
	text_append_printable(&out->pending, text, strlen(text));
	output_write(out, "\n", 1);
}

void output_json(struct output *out, const char *json)
{
	_cleanup_free_ char *ascii = NULL;

	/* JSON need not escape the C1 controls and direction overrides that a terminal obeys. */
	if (out->terminal) {
		_cleanup_json_ json_t *value = json_loads(json, JSON_ALLOW_NUL, NULL);

		json = ascii = value ? json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
	}
	if (json)
		output_printf(out, "%s\n", json);
	else if (!out->error)
		out->error = -ENOMEM;
}
