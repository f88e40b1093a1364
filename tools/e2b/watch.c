/* Watching a directory: as a stream, or with a watcher that the client asks for its events. */
#include <poll.h>
#include <string.h>

#include "common/units.h"
#include "tools/e2b/helper.h"
#include "tools/e2b/processes.h"
#include "tools/files/protocol.h"

enum {
	PIECE_BYTES = 64 << 10,
	MAX_EVENTS_PER_REPLY = 10000,
};

/* After a wait for its output. Its end is a failure, since a watch has none of its own. */
static int read_more(struct e2b_call *call, struct process *watcher, struct sbx_error *err)
{
	struct buffer *unread = &watcher->unread;

	if (buffer_reserve(unread, PIECE_BYTES) < 0)
		return error_oom(err);

	ssize_t size = read(watcher->output, unread->data + unread->size, PIECE_BYTES);
	if (size > 0) {
		unread->size += (size_t)size;
		return 0;
	}

	int r = helper_finish(call, watcher->child, NULL, err);
	return r < 0 ? r : error_set(err, -EIO, "the watcher has ended");
}

/* Moves the whole lines that were read to the array @events. */
static int take_events(struct process *watcher, json_t *events, struct sbx_error *err)
{
	struct buffer *unread = &watcher->unread;
	const char *at = unread->data, *end = at + unread->size;
	json_t *event;
	int r;

	while ((r = helper_next_line(&at, end, &event, err)) > 0)
		if (json_array_append_new(events, event) < 0)
			return error_oom(err);

	buffer_consume(unread, (size_t)(at - unread->data));
	return r;
}

/* Returns once every later change will be seen. */
static int start_watcher(struct e2b_call *call, struct process *watcher, struct sbx_error *err)
{
	const char *argv[] = { FILES_NAME,
			       "watch",
			       field_text(call->message, "path") ?: "",
			       field_switch(call->message, "recursive") ? FILES_YES : FILES_NO,
			       field_switch(call->message, "includeEntry") ? FILES_YES : FILES_NO,
			       NULL };
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	char ready;

	int r = watcher ? helper_command(call, argv, &command, err) : error_oom(err);
	if (r < 0)
		return r;

	sbx_command_set_stdio(command, SBX_STDOUT, SBX_STDIO_PIPE);
	r = process_add(call, watcher, command, err);
	if (r < 0)
		return r;

	r = http_wait(call->request, watcher->output, POLLIN, -1, err);
	if (r >= 0 && read(watcher->output, &ready, 1) != 1)
		r = read_more(call, watcher, err);
	if (r < 0)
		process_remove(watcher);
	return r;
}

static int append_next_events(struct e2b_call *call, struct process *watcher, struct sbx_error *err)
{
	_cleanup_json_ json_t *events = json_array();

	int r = read_more(call, watcher, err);
	if (r >= 0)
		r = take_events(watcher, events, err);
	for (size_t i = 0; i < json_array_size(events); i++)
		envelope_append(&call->request->reply.body,
				json_pack("{s:O}", "filesystem", json_array_get(events, i)));
	return r;
}

static int watch(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_process_ struct process *watcher = process_new();
	struct buffer *body = &call->request->reply.body;
	struct stream_clock clock;

	int r = stream_clock_start(call, &clock, err);
	if (r >= 0)
		r = start_watcher(call, watcher, err);
	if (r < 0)
		return r;

	/* It is this request's alone, and ends with it. */
	process_remove(watcher);
	http_mark_lasting(call->request);
	envelope_append(body, json_pack("{s:{}}", "start"));
	while (r >= 0) {
		r = body->failed ? -ENOMEM : http_flush(call->request);
		if (r < 0)
			return error_errno(err, r, "cannot pass the events on");

		r = stream_wait(call, &clock, watcher->output, err);
		if (r == 0)
			envelope_append(body, json_pack("{s:{}}", "keepalive"));
		else if (r > 0)
			r = append_next_events(call, watcher, err);
	}
	return r;
}

static int create_watcher(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_process_ struct process *watcher = process_new();

	if (!watcher)
		return error_oom(err);

	pthread_mutex_lock(&watcher->use);
	int r = start_watcher(call, watcher, err);
	pthread_mutex_unlock(&watcher->use);
	if (r < 0)
		return r;
	return call_reply(call, HTTP_STATUS_OK,
			  json_pack("{s:o}", "watcherId", json_sprintf("%u", watcher->number)),
			  err);
}

static int find_watcher(struct e2b_call *call, struct process **ret, struct sbx_error *err)
{
	const char *id = field_text(call->message, "watcherId");
	uint64_t number;

	if (parse_count(id, 0, UINT32_MAX, &number, NULL) >= 0)
		*ret = process_find(call,
				    &(struct process_key){ true, .number = (uint32_t)number });
	return *ret ? 0 : error_set(err, -ENOENT, "there is no watcher '%.64s'", id);
}

/* Until they are asked for, events wait in the pipe and in the kernel's queue. */
static int get_events(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_process_ struct process *watcher = NULL;
	_cleanup_json_ json_t *events = json_array();

	int r = find_watcher(call, &watcher, err);
	if (r < 0)
		return r;

	pthread_mutex_lock(&watcher->use);
	while (r >= 0 && json_array_size(events) < MAX_EVENTS_PER_REPLY &&
	       (r = http_wait(call->request, watcher->output, POLLIN, 0, err)) > 0) {
		r = read_more(call, watcher, err);
		if (r >= 0)
			r = take_events(watcher, events, err);
	}
	pthread_mutex_unlock(&watcher->use);

	/* The watcher's end comes again at the next request. */
	if (r < 0 && json_array_size(events) == 0)
		return r;
	return call_reply(call, HTTP_STATUS_OK, json_pack("{s:O}", "events", events), err);
}

static int remove_watcher(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_process_ struct process *watcher = NULL;

	int r = find_watcher(call, &watcher, err);
	if (r < 0)
		return r;
	process_remove(watcher);
	return call_reply(call, HTTP_STATUS_OK, json_object(), err);
}

/* clang-format off */
#define METHOD(name) "POST", "/filesystem.Filesystem/" name
#define WHAT FIELDS(OPTIONAL("path", TEXT), OPTIONAL("recursive", SWITCH), \
		    OPTIONAL("includeEntry", SWITCH))
#define WHICH FIELDS(REQUIRED("watcherId", TEXT))
/* clang-format on */

const struct e2b_route watch_routes[] = {
	{ METHOD("WatchDir"), watch, ROUTE_STREAM, .takes = WHAT },
	{ METHOD("CreateWatcher"), create_watcher, ROUTE_UNARY, .takes = WHAT },
	{ METHOD("GetWatcherEvents"), get_events, ROUTE_UNARY, .takes = WHICH },
	{ METHOD("RemoveWatcher"), remove_watcher, ROUTE_UNARY, .takes = WHICH },
	{ 0 },
};
