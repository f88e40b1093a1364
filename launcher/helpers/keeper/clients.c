/* The keeper's control thread. Its clients are the launcher's own programs, never the sandbox. */
#include <poll.h>

#include "common/clock.h"
#include "common/message.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/keeper/keeper.h"
#include "launcher/ipc/keeper_protocol.h"

struct client {
	int fd;
	bool attached;
	bool released; /* its command has ended, though an owner may hold on to the connection */
	bool wants_stop;
	struct frame_fds bequest;
};

struct clients {
	struct client *items;
	size_t count;
	bool ever_attached;
	bool making_way;
};

enum {
	/* How long a new keeper waits for the launcher that started it. */
	FIRST_CLIENT_MS = 5000,
	/* How long a bequest may lie, if its client stays connected. */
	BEQUEST_MS = 50,
};

static json_t *description(const struct keeper *keeper)
{
	return json_pack("{s:i,s:o,s:b}", "pid", (int)getpid(), "mount_point",
			 json_bytes(keeper->mount_point), "host_visible", keeper->host_visible);
}

static int answer_error(const struct client *client, int code, const char *what)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	error_errno(&err, code, "%s", what);
	return message_send_error(client->fd, &err);
}

static int answer_attach(struct keeper *keeper, struct client *client, struct message *request)
{
	int fds[1 + KEEPER_NS_COUNT] = { keeper->root_fd };
	size_t count = 1;
	int present = 0;

	(void)request;
	int r = server_sync(keeper->server);
	if (r < 0)
		return answer_error(client, r, "cannot bring the host's edits into the workspace");

	for (size_t i = 0; i < KEEPER_NS_COUNT; i++)
		if (keeper->namespaces[i] >= 0) {
			fds[count++] = keeper->namespaces[i];
			present |= 1 << i;
		}

	_cleanup_json_ json_t *reply = description(keeper);
	if (json_object_set_new(reply, "namespaces", json_integer(present)) < 0)
		return -ENOMEM;

	client->attached = true;
	return message_send(client->fd, reply, fds, count);
}

static int answer_describe(struct keeper *keeper, struct client *client, struct message *request)
{
	_cleanup_json_ json_t *reply = description(keeper);

	(void)request;
	if (json_object_set_new(reply, "requests", server_request_counts(keeper->server)) < 0)
		return -ENOMEM;
	return message_send(client->fd, reply, NULL, 0);
}

static int answer_socket(struct keeper *keeper, struct client *client, struct message *request)
{
	int family = (int)json_integer_value(json_object_get(request->body, "family"));

	(void)keeper;
	_cleanup_close_ int fd = open_socket(family, SOCK_STREAM);
	if (fd < 0)
		return answer_error(client, fd, "cannot make a socket in the sandbox");

	_cleanup_json_ json_t *reply = json_object();
	return message_send(client->fd, reply, &fd, 1);
}

static int answer_disk(struct keeper *keeper, struct client *client, struct message *request)
{
	server_charge(keeper->server,
		      (uint64_t)json_integer_value(json_object_get(request->body, "outside")));

	struct server_usage usage = server_usage(keeper->server);
	_cleanup_json_ json_t *reply = json_pack("{s:I,s:I}", "bytes", (json_int_t)usage.bytes,
						 "refusals", (json_int_t)usage.refusals);
	return message_send(client->fd, reply, NULL, 0);
}

static int answer_release(struct keeper *keeper, struct client *client, struct message *request)
{
	(void)keeper;
	frame_fds_clear(&client->bequest);
	client->released = true;
	client->bequest = request->fds;
	request->fds.count = 0;
	return 0;
}

static int answer_stop(struct keeper *keeper, struct client *client, struct message *request)
{
	(void)keeper, (void)request;
	client->wants_stop = true;
	return 0;
}

static const struct {
	const char *name;
	int (*answer)(struct keeper *keeper, struct client *client, struct message *request);
} requests[] = {
	{ "attach", answer_attach }, { "describe", answer_describe }, { "socket", answer_socket },
	{ "disk", answer_disk },     { "release", answer_release },   { "stop", answer_stop },
};

/* After `rm -r` and a new clone, say. A confined keeper can never read the new directory. */
static bool has_lost_base(const struct keeper *keeper)
{
	const struct policy *policy = keeper->spec.policy;
	struct stat status;

	if (policy->base_kind != BASE_DIRECTORY)
		return false;
	if (stat(policy->base, &status) < 0)
		return errno == ENOENT;
	return status.st_dev != keeper->base.st_dev || status.st_ino != keeper->base.st_ino;
}

/* Ends without an answer, upon which the client starts another keeper, unless this one is in use.
 */
static int make_way(const struct keeper *keeper, struct clients *clients,
		    const struct client *client)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	bool in_use = keeper->linger_ms == KEEPER_LINGER_FOREVER;

	for (size_t i = 0; i < clients->count; i++)
		in_use |= clients->items[i].attached && !clients->items[i].released;
	clients->making_way = !in_use;
	if (!in_use)
		return 0;

	error_set(&err, -ESTALE,
		  "the base '%s' was removed or replaced while the sandbox was using it; run "
		  "`sbxctl stop %s` and try again",
		  keeper->spec.policy->base, keeper->spec.id);
	return message_send_error(client->fd, &err);
}

static int answer(struct keeper *keeper, struct clients *clients, struct client *client)
{
	_cleanup_(message_clear) struct message request = { 0 };

	int r = message_receive(client->fd, &request, NULL);
	if (r < 0)
		return r;

	const char *name = json_string_value(json_object_get(request.body, "ask"));
	if (name && streq(name, "attach") && has_lost_base(keeper))
		return make_way(keeper, clients, client);
	for (size_t i = 0; name && i < ARRAY_SIZE(requests); i++)
		if (streq(name, requests[i].name))
			return requests[i].answer(keeper, client, &request);
	return answer_error(client, -EPROTO, "the running keeper is of another version of sbx");
}

static void accept_client(struct clients *clients)
{
	_cleanup_close_ int fd = accept_socket(KEEPER_FD_LISTENER);

	if (fd == -EMFILE || fd == -ENFILE)
		sleep_ms(10);
	if (fd >= 0 && array_grow(&clients->items, clients->count, sizeof(struct client)) == 0)
		clients->items[clients->count++] = (struct client){ .fd = take_fd(&fd) };
}

static bool any_attached(const struct clients *clients)
{
	for (size_t i = 0; i < clients->count; i++)
		if (clients->items[i].attached)
			return true;
	return false;
}

/* Waits up to @timeout_ms, and answers what has come. Returns false when it is time to end. */
static bool serve_once(struct keeper *keeper, struct clients *clients, int timeout_ms)
{
	size_t count = clients->count;
	bool stop = false, bequeathed = false;

	_cleanup_free_ struct pollfd *watched = calloc(count + 2, sizeof(*watched));
	if (!watched)
		return false;

	for (size_t i = 0; i < count; i++) {
		watched[i] = (struct pollfd){ clients->items[i].fd, POLLIN, 0 };
		bequeathed |= clients->items[i].bequest.count > 0;
	}
	watched[count] = (struct pollfd){ KEEPER_FD_LISTENER, POLLIN, 0 };
	watched[count + 1] = (struct pollfd){ server_ended_fd(keeper->server), POLLIN, 0 };

	int ready = poll(watched, (nfds_t)count + 2, bequeathed ? BEQUEST_MS : timeout_ms);
	if (ready == 0 && bequeathed) {
		for (size_t i = 0; i < count; i++)
			frame_fds_clear(&clients->items[i].bequest);
		return true;
	}
	if (ready <= 0 || watched[count + 1].revents)
		return ready < 0 && errno == EINTR;

	for (size_t i = count; i-- > 0;) {
		struct client *client = &clients->items[i];

		if (!watched[i].revents)
			continue;

		int r = answer(keeper, clients, client);
		clients->ever_attached |= client->attached;
		stop |= client->wants_stop;
		if (r < 0) {
			close(client->fd);
			frame_fds_clear(&client->bequest);
			*client = clients->items[--clients->count];
		}
	}
	if (watched[count].revents)
		accept_client(clients);
	return !stop && !clients->making_way;
}

static void tell(const struct clients *clients, bool stoppers, const char *text)
{
	for (size_t i = 0; i < clients->count; i++)
		if (stoppers ? clients->items[i].wants_stop : clients->items[i].attached)
			frame_send(clients->items[i].fd, text, strlen(text), NULL, 0);
}

/* The socket's name goes while the lock is still ours, so it can never be a successor's. */
static void leave(const struct keeper *keeper)
{
	if (keeper->dir_fd >= 0)
		unlinkat(keeper->dir_fd, SANDBOX_KEEPER_SOCKET, 0);
	close(KEEPER_FD_LOCK);
}

void keeper_serve(struct keeper *keeper)
{
	struct clients clients = { 0 };
	uint64_t last_use = monotonic_ms();

	for (bool busy = false;; busy = any_attached(&clients)) {
		int linger = clients.ever_attached ? keeper->linger_ms : FIRST_CLIENT_MS;
		uint64_t idle = monotonic_ms() - last_use;
		int timeout = -1;

		if (!busy && linger != KEEPER_LINGER_FOREVER)
			timeout = idle < (uint64_t)linger ? linger - (int)idle : 0;
		if (!serve_once(keeper, &clients, timeout))
			break;
		if (busy)
			last_use = monotonic_ms();
	}

	tell(&clients, false, "{\"stopping\":true}");
	server_stop(keeper->server);
	close(KEEPER_FD_LISTENER);
	leave(keeper);
	tell(&clients, true, "{}");
	while (clients.count > 0)
		close(clients.items[--clients.count].fd);
	free(clients.items);
}

void keeper_refuse(const struct keeper *keeper, const struct sbx_error *reason)
{
	struct pollfd listener = { KEEPER_FD_LISTENER, POLLIN, 0 };

	leave(keeper);
	while (poll(&listener, 1, 0) > 0) {
		_cleanup_close_ int fd = accept_socket(KEEPER_FD_LISTENER);
		if (fd < 0)
			return;
		message_send_error(fd, reason);
	}
}
