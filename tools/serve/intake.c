/*
 * libevent 2.1 shows us a request only once it has the whole body. So the first head of a
 * connection is held back from it, by freezing the input, until we have looked for the token. A
 * head without the token is cut down to its first line: libevent then expects no body, and the
 * request is refused like any other.
 */
#include "tools/serve/intake.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/service/fields.h"

enum {
	LINGER_MS = 5000,
	DISCARD_BYTES = 64 << 10,
};

/* With its empty line, or 0 if it is not whole yet. Lines may end in a bare line feed. */
static size_t head_size(struct evbuffer *input)
{
	struct evbuffer_ptr line, end;
	size_t end_size;

	evbuffer_ptr_set(input, &line, 0, EVBUFFER_PTR_SET);
	while ((end = evbuffer_search_eol(input, &line, &end_size, EVBUFFER_EOL_CRLF)).pos >= 0) {
		if (end.pos == line.pos)
			return (size_t)end.pos + end_size;
		line = end;
		evbuffer_ptr_set(input, &line, end_size, EVBUFFER_PTR_ADD);
	}
	return 0;
}

static void keep_first_line(struct evbuffer *input, const char *head)
{
	evbuffer_drain(input, evbuffer_get_length(input));
	evbuffer_prepend(input, "\r\n\r\n", 4);
	if (head)
		evbuffer_prepend(input, head, strcspn(head, "\r\n"));
}

static void screen_first_head(struct evbuffer *input, const struct evbuffer_cb_info *change,
			      void *access)
{
	size_t size = head_size(input);

	(void)change;
	if (size == 0)
		return;
	evbuffer_remove_cb(input, screen_first_head, access);
	evbuffer_unfreeze(input, true);

	const char *data = (const char *)evbuffer_pullup(input, (ev_ssize_t)size);
	_cleanup_free_ char *head = data ? strndup(data, size) : NULL;
	if (!head || !access_head_bears_token(access, head))
		keep_first_line(input, head);
}

/* libevent's own limits do not cover the line that gives a chunk's size. */
static void bound_input(struct evbuffer *input, const struct evbuffer_cb_info *change,
			void *connection)
{
	(void)change;
	if (evbuffer_get_length(input) > REQUEST_MAX_BYTES + HEAD_MAX_BYTES)
		shutdown(bufferevent_getfd(connection), SHUT_RDWR);
}

void intake_guard(struct bufferevent *connection, struct access *access)
{
	struct evbuffer *input = bufferevent_get_input(connection);

	/* Without memory for these, a request is still checked once it has been read. */
	evbuffer_add_cb(input, bound_input, connection);
	if (access->token.size > 0 && evbuffer_add_cb(input, screen_first_head, access))
		evbuffer_freeze(input, true);
}

static bool is_named(const struct evkeyval *header, const char *name)
{
	return strcasecmp(header->key, name) == 0;
}

/*
 * libevent goes by the first header that it knows and passes over the rest. A body could then be
 * taken for empty, and its bytes for the next request.
 */
int intake_check_body_headers(const struct evkeyvalq *headers, struct sbx_error *err)
{
	const struct evkeyval *header;
	unsigned framings = 0;

	TAILQ_FOREACH(header, headers, next) {
		bool transfer = is_named(header, "Transfer-Encoding");

		if (strpbrk(header->key, " \t"))
			return error_set(err, -EINVAL, "the header name '%.64s' holds white space",
					 header->key);
		if ((transfer && strcasecmp(header->value, "chunked") != 0) ||
		    (is_named(header, "Content-Encoding") &&
		     strcasecmp(header->value, "identity") != 0) ||
		    is_named(header, "Content-Range"))
			return error_set(err, -EINVAL,
					 "'%s: %.64s' is not supported; send the plain, whole body",
					 header->key, header->value);
		framings += transfer || is_named(header, "Content-Length");
	}
	if (framings > 1)
		return error_set(err, -EINVAL,
				 "the body's length is given twice; send one Content-Length or "
				 "Transfer-Encoding");
	return 0;
}

/* The rest of a refused request, being read and dropped. */
struct remainder {
	struct event_base *base;
	uint64_t deadline_ms;
};

static void discard_input(evutil_socket_t fd, short what, void *userdata)
{
	const struct timeval patience = { LINGER_MS / 1000, 0 };
	struct remainder *rest = userdata;
	char discarded[DISCARD_BYTES];

	if (what & EV_READ) {
		ssize_t size = read(fd, discarded, sizeof(discarded));

		if ((size > 0 || (size < 0 && errno == EAGAIN)) &&
		    monotonic_ms() < rest->deadline_ms &&
		    event_base_once(rest->base, fd, EV_READ, discard_input, rest, &patience) == 0)
			return;
	}
	close(fd);
	free(rest);
}

void intake_discard_rest(struct bufferevent *connection)
{
	struct remainder *rest = malloc(sizeof(*rest));
	int fd = rest ? fcntl(bufferevent_getfd(connection), F_DUPFD_CLOEXEC, 0) : -1;

	if (fd < 0) {
		free(rest);
		return;
	}
	*rest = (struct remainder){ bufferevent_get_base(connection), monotonic_ms() + LINGER_MS };
	discard_input(fd, EV_READ, rest);
}
