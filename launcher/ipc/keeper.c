/* Both ends of each message of keeper.h, the sender next to the receiver. */
#include "launcher/ipc/keeper.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/file.h"
#include "common/message.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/environment.h"
#include "launcher/state/host_mount.h"

enum {
	TICK_MS = 250,
	/* A keeper that is suspended for less than this holds nobody up. */
	SUSPENDED_MS = 2000,
};

static const struct {
	const char *name;
	const char *argument; /* the key of its number, if it takes one */
} asks[KEEPER_ASK_UNKNOWN] = {
	[KEEPER_ASK_ATTACH] = { "attach", NULL },     [KEEPER_ASK_DESCRIBE] = { "describe", NULL },
	[KEEPER_ASK_SOCKET] = { "socket", "family" }, [KEEPER_ASK_DISK] = { "disk", "outside" },
	[KEEPER_ASK_ENDED] = { "ended", NULL },	      [KEEPER_ASK_RELEASE] = { "release", NULL },
	[KEEPER_ASK_STOP] = { "stop", NULL },	      [KEEPER_ASK_EDIT] = { "edit", NULL },
	[KEEPER_ASK_OPEN] = { "open", NULL },
};

int keeper_connect(int sandbox_dir_fd)
{
	return socket_connect_at(sandbox_dir_fd, SANDBOX_KEEPER_SOCKET);
}

void keeper_link_clear(struct keeper_link *link)
{
	closep(&link->socket);
	closep(&link->root_fd);
	for (size_t i = 0; i < KEEPER_NS_COUNT; i++)
		closep(&link->namespaces[i]);
	free(TAKE_PTR(link->mount_point));
}

/* Of a thousand masks, most bases hold none. NULL without memory. */
static json_t *masks_in_base(const struct strv *masks, const char *base)
{
	_cleanup_strv_ struct strv inside = { 0 };

	STRV_FOREACH(mask, masks)
		if (base && path_below(mask, base))
			strv_add(&inside, mask);
	return inside.failed ? NULL : json_bytes_list(&inside);
}

static int write_setup(const struct sandbox_spec *spec, const struct strv *masks,
		       const char *host_mount, int linger_ms, struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;
	_cleanup_json_ json_t *setup =
		json_pack("{s:o,s:o,s:i,s:o}", "spec", sandbox_spec_to_json(spec), "masks",
			  masks_in_base(masks, spec->policy->base), "linger_ms", linger_ms,
			  "host_mount", json_bytes(host_mount));

	int r = json_to_text(setup, &text, err);
	if (r < 0)
		return r;

	int fd = open_file_holding(text, strlen(text));
	return fd < 0 ? error_errno(err, fd, "cannot start the keeper") : fd;
}

int keeper_read_setup(struct sandbox_spec *out, struct strv *out_masks, char **ret_host_mount,
		      int *ret_linger_ms, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_close_ int fd = KEEPER_FD_SETUP;

	int r = read_all(fd, SIZE_MAX, &text);
	_cleanup_json_ json_t *setup = r < 0 ? NULL : json_loadb(text.data, text.size, 0, NULL);
	const json_t *masks = json_object_get(setup, "masks");
	if (r >= 0)
		r = json_is_array(masks) ? json_read_bytes_list(masks, out_masks) : -EBADMSG;
	if (r >= 0)
		r = json_read_bytes(json_object_get(setup, "host_mount"), ret_host_mount);
	if (r < 0)
		return error_errno(err, r, "the keeper cannot read its setup");

	*ret_linger_ms = (int)json_integer_value(json_object_get(setup, "linger_ms"));
	return sandbox_spec_from_json(json_object_get(setup, "spec"), out, err);
}

int keeper_spawn(const struct sbx_sandbox *sandbox, const struct strv *masks, int writer_lock,
		 const char *host_mount, int linger_ms, struct sbx_error *err)
{
	unlinkat(sandbox->dir_fd, SANDBOX_KEEPER_SOCKET, 0);
	_cleanup_close_ int listener = socket_listen_at(sandbox->dir_fd, SANDBOX_KEEPER_SOCKET);
	_cleanup_close_ int connection = listener < 0 ? listener : keeper_connect(sandbox->dir_fd);
	if (connection < 0)
		return error_errno(err, connection, "cannot make a socket in '%s'",
				   sandbox->spec.dir);

	_cleanup_close_ int setup = write_setup(&sandbox->spec, masks, host_mount, linger_ms, err);
	const int fds[KEEPER_FD_COUNT] = { -1, -1, -1, setup, listener, writer_lock };

	int r = setup < 0 ? setup
			  : helper_spawn("sbx-keeper", NULL, fds, KEEPER_FD_COUNT, NULL, err);
	return r < 0 ? r : take_fd(&connection);
}

/* It allocates nothing, so it fails only if the connection does. @fds may be NULL. */
static int send_request(int connection, enum keeper_ask ask, uint64_t argument,
			const struct frame_fds *fds)
{
	const char *name = asks[ask].name, *key = asks[ask].argument;
	char text[64];

	int size = key ? snprintf(text, sizeof(text), "{\"ask\":\"%s\",\"%s\":%" PRIu64 "}", name,
				  key, argument)
		       : snprintf(text, sizeof(text), "{\"ask\":\"%s\"}", name);
	return frame_send(connection, text, (size_t)size, fds ? fds->items : NULL,
			  fds ? fds->count : 0);
}

int keeper_receive_request(int connection, struct keeper_client_request *out)
{
	_cleanup_(message_clear) struct message message = { 0 };
	enum keeper_ask ask = 0;

	int r = message_receive(connection, &message, NULL);
	if (r < 0)
		return r;

	const char *name = json_string_value(json_object_get(message.body, "ask"));
	while (ask < KEEPER_ASK_UNKNOWN && !(name && streq(name, asks[ask].name)))
		ask++;

	const char *key = ask < KEEPER_ASK_UNKNOWN ? asks[ask].argument : NULL;
	json_int_t argument = key ? json_integer_value(json_object_get(message.body, key)) : 0;
	*out = (struct keeper_client_request){ ask, (uint64_t)argument, message.fds,
					       json_incref(message.body) };
	message.fds.count = 0;
	return 0;
}

int keeper_check_progress(struct keeper_progress *progress, int locks, struct sbx_error *err)
{
	uint64_t idle_ms = keeper_idle_ms(progress, locks);

	if (progress->suspended && idle_ms >= SUSPENDED_MS)
		return error_set(
			err, -ETIMEDOUT,
			"the sandbox's keeper is suspended; resume it with `kill -CONT %d`, "
			"or end it with `sbxctl stop`",
			(int)progress->pid);
	if (idle_ms >= KEEPER_STUCK_MS)
		return error_set(
			err, -ETIMEDOUT,
			"the sandbox's keeper has been stuck for %d s; check that the file "
			"system of the base answers, or end the keeper with `sbxctl stop`",
			KEEPER_STUCK_MS / 1000);
	return 0;
}

static int receive_answer(int sandbox_dir_fd, int connection, struct message *out,
			  struct sbx_error *err)
{
	struct keeper_progress progress = { 0 };
	_cleanup_close_ int locks = -1;

	while (sandbox_dir_fd >= 0 && !wait_readable(connection, TICK_MS)) {
		if (locks < 0)
			locks = sandbox_open_locks_at(sandbox_dir_fd);

		int r = keeper_check_progress(&progress, locks, err);
		if (r < 0)
			return r;
	}
	return message_receive(connection, out, err);
}

static int call(int sandbox_dir_fd, int connection, enum keeper_ask ask, uint64_t argument,
		struct message *reply, struct sbx_error *err)
{
	int r = connection < 0 ? connection : send_request(connection, ask, argument, NULL);

	if (r < 0)
		return error_errno(err, r, "cannot reach the sandbox's keeper");
	return receive_answer(sandbox_dir_fd, connection, reply, err);
}

static int connect_and_ask(int sandbox_dir_fd, enum keeper_ask ask)
{
	_cleanup_close_ int connection = keeper_connect(sandbox_dir_fd);

	int r = connection < 0 ? connection : send_request(connection, ask, 0, NULL);
	return r < 0 ? r : take_fd(&connection);
}

int keeper_ping(int sandbox_dir_fd)
{
	return connect_and_ask(sandbox_dir_fd, KEEPER_ASK_DESCRIBE);
}

int keeper_ask_to_stop(int sandbox_dir_fd)
{
	return connect_and_ask(sandbox_dir_fd, KEEPER_ASK_STOP);
}

int keeper_tell_command_ended(int connection)
{
	return send_request(connection, KEEPER_ASK_ENDED, 0, NULL);
}

/* *@ret, unless that is NULL, is the answer: NULL if there is no keeper. */
static int call_if_running(int sandbox_dir_fd, enum keeper_ask ask, json_t **ret,
			   struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };
	_cleanup_close_ int connection = keeper_connect(sandbox_dir_fd);
	bool absent = connection == -ENOENT || connection == -ECONNREFUSED;

	int r = absent ? 0 : call(sandbox_dir_fd, connection, ask, 0, &reply, err);
	if (r == -EPIPE)
		sbx_error_clear(err);
	else if (r < 0)
		return r;
	if (ret)
		*ret = TAKE_PTR(reply.body);
	return 0;
}

/* If sending fails, that shows as -EPIPE when the answer is read. */
void keeper_ask_to_attach(int connection)
{
	if (send_request(connection, KEEPER_ASK_ATTACH, 0, NULL) < 0)
		shutdown(connection, SHUT_WR);
}

/* The fields that `attach` and `describe` share, and one more. Takes @value. */
static json_t *link_to_json(const struct keeper_link *link, const char *key, json_t *value)
{
	return json_pack("{s:s,s:i,s:o,s:b,s:o}", "version", SBX_VERSION, "pid", (int)link->pid,
			 "mount_point", json_bytes(link->mount_point), "host_visible",
			 link->host_visible, key, value);
}

static int link_from_json(const json_t *json, struct keeper_link *out)
{
	out->pid = (pid_t)json_integer_value(json_object_get(json, "pid"));
	out->host_visible = json_is_true(json_object_get(json, "host_visible"));
	return json_read_bytes(json_object_get(json, "mount_point"), &out->mount_point);
}

int keeper_answer_attach(int connection, const struct keeper_link *link)
{
	int fds[1 + KEEPER_NS_COUNT] = { link->root_fd };
	size_t count = 1;
	int present = 0;

	for (size_t i = 0; i < KEEPER_NS_COUNT; i++)
		if (link->namespaces[i] >= 0) {
			fds[count++] = link->namespaces[i];
			present |= 1 << i;
		}

	_cleanup_json_ json_t *reply = link_to_json(link, "namespaces", json_integer(present));
	return message_send(connection, reply, fds, count);
}

int keeper_receive_link(int sandbox_dir_fd, int connection, struct keeper_link *out,
			struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };
	size_t next = 0;

	int r = receive_answer(sandbox_dir_fd, connection, &reply, err);
	if (r < 0)
		return r;

	/* A keeper that outlived an upgrade would serve the workspace by the old rules. */
	const char *version = json_string_value(json_object_get(reply.body, "version"));
	if (!version || !streq(version, SBX_VERSION))
		return error_set(err, -EPROTONOSUPPORT,
				 "the sandbox is still served by another version of sbx; run "
				 "`sbxctl stop` on it, and try again");

	json_int_t present = json_integer_value(json_object_get(reply.body, "namespaces"));
	size_t expected = 1 + (size_t)__builtin_popcountll((unsigned long long)present);
	r = reply.fds.count == expected ? link_from_json(reply.body, out) : -EBADMSG;
	if (r < 0)
		return error_errno(err, r, "cannot read the keeper's answer");

	out->root_fd = take_fd(&reply.fds.items[next++]);
	for (size_t i = 0; i < KEEPER_NS_COUNT; i++)
		if (present & (1 << i))
			out->namespaces[i] = take_fd(&reply.fds.items[next++]);
	return 0;
}

int keeper_answer_describe(int connection, const struct keeper_link *link, json_t *request_counts)
{
	_cleanup_json_ json_t *reply = link_to_json(link, "requests", request_counts);

	return message_send(connection, reply, NULL, 0);
}

int keeper_describe(int sandbox_dir_fd, json_t **ret, struct sbx_error *err)
{
	return call_if_running(sandbox_dir_fd, KEEPER_ASK_DESCRIBE, ret, err);
}

int keeper_answer_done(int connection, int fd)
{
	return frame_send(connection, "{}", 2, &fd, fd >= 0);
}

int keeper_make_socket(int sandbox_dir_fd, int connection, int family, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };

	int r = call(sandbox_dir_fd, connection, KEEPER_ASK_SOCKET, (uint64_t)family, &reply, err);
	if (r < 0)
		return r;
	if (reply.fds.count != 1)
		return error_set(err, -EPIPE, "the sandbox is being stopped");
	return take_fd(&reply.fds.items[0]);
}

int keeper_hide_secrets(int sandbox_dir_fd, int connection, const struct strv *tracked,
			struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };
	_cleanup_json_ json_t *request = json_pack("{s:s,s:o}", "ask", asks[KEEPER_ASK_OPEN].name,
						   "tracked", json_bytes_list(tracked));

	int r = message_send(connection, request, NULL, 0);
	return r < 0 ? error_errno(err, r, "cannot reach the sandbox's keeper")
		     : receive_answer(sandbox_dir_fd, connection, &reply, err);
}

int keeper_edit(int sandbox_dir_fd, int connection, json_t *edit, json_t **ret,
		struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };
	_cleanup_json_ json_t *request =
		json_pack("{s:s,s:O}", "ask", asks[KEEPER_ASK_EDIT].name, "edit", edit);

	int r = message_send(connection, request, NULL, 0);
	if (r < 0)
		return error_errno(err, r, "cannot reach the sandbox's keeper");

	r = receive_answer(sandbox_dir_fd, connection, &reply, err);
	if (r == -EPIPE || (r >= 0 && json_object_get(reply.body, "stopping")))
		return error_set(err, -EPIPE, "the sandbox's keeper ended meanwhile; try again");
	if (r == -EPROTO)
		return error_prefix(err, r, "run `sbxctl stop` first");
	if (r >= 0)
		*ret = TAKE_PTR(reply.body);
	return r;
}

int keeper_answer_disk(int connection, uint64_t bytes, uint64_t refusals)
{
	_cleanup_json_ json_t *reply = json_pack("{s:I,s:I}", "bytes", (json_int_t)bytes,
						 "refusals", (json_int_t)refusals);

	return message_send(connection, reply, NULL, 0);
}

int keeper_ask_disk_usage(int connection, uint64_t outside_bytes)
{
	return send_request(connection, KEEPER_ASK_DISK, outside_bytes, NULL);
}

int keeper_receive_disk_usage(int connection, struct keeper_disk_usage *ret)
{
	_cleanup_(message_clear) struct message reply = { 0 };
	json_int_t bytes, refusals;

	int r = message_receive(connection, &reply, NULL);
	if (r < 0)
		return r;
	if (json_unpack(reply.body, "{s:I,s:I}", "bytes", &bytes, "refusals", &refusals) < 0)
		return -EBADMSG;

	*ret = (struct keeper_disk_usage){ (uint64_t)bytes, (uint64_t)refusals };
	return 0;
}

void keeper_hand_over_namespaces(int connection, const struct frame_fds *fds)
{
	send_request(connection, KEEPER_ASK_RELEASE, 0, fds);
}

int keeper_announce_stop(int connection)
{
	static const char text[] = "{\"stopping\":true}";

	return frame_send(connection, text, sizeof(text) - 1, NULL, 0);
}

int keeper_stop(int sandbox_dir_fd, struct sbx_error *err)
{
	int r = call_if_running(sandbox_dir_fd, KEEPER_ASK_STOP, NULL, err);
	return r < 0 ? r : host_mount_remove(sandbox_dir_fd, err);
}
