/* Questions to a running keeper. */
#include "launcher/ipc/keeper.h"

#include <poll.h>

#include "common/message.h"
#include "common/path.h"
#include "launcher/state/host_mount.h"

/* Takes @request. */
static int ask(int connection, json_t *request, struct message *reply, struct sbx_error *err)
{
	int r = message_send(connection, request, NULL, 0);

	json_decref(request);
	if (r < 0)
		return error_errno(err, r, "cannot reach the sandbox's keeper");
	return message_receive(connection, reply, err);
}

/* Returns 1 with a reply, or 0 if there is no keeper. */
static int ask_if_running(int sandbox_dir_fd, const char *name, struct message *reply,
			  struct sbx_error *err)
{
	_cleanup_close_ int connection = keeper_connect(sandbox_dir_fd);
	if (connection == -ENOENT || connection == -ECONNREFUSED)
		return 0;
	if (connection < 0)
		return error_errno(err, connection, "cannot reach the sandbox's keeper");

	int r = ask(connection, json_pack("{s:s}", "ask", name), reply, err);
	if (r == -EPIPE) {
		sbx_error_clear(err);
		return 0;
	}
	return r < 0 ? r : 1;
}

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

int keeper_stop(int sandbox_dir_fd, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };

	int r = ask_if_running(sandbox_dir_fd, "stop", &reply, err);
	return r < 0 ? r : host_mount_remove(sandbox_dir_fd, err);
}

int keeper_describe(int sandbox_dir_fd, json_t **ret, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };

	int r = ask_if_running(sandbox_dir_fd, "describe", &reply, err);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(reply.body);
	return 0;
}

int keeper_make_socket(int connection, int family, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };

	int r = ask(connection, json_pack("{s:s,s:i}", "ask", "socket", "family", family), &reply,
		    err);
	if (r < 0)
		return r;
	if (reply.fds.count != 1)
		return error_set(err, -EPIPE, "the sandbox is being stopped");
	return take_fd(&reply.fds.items[0]);
}

static int await_answer(int connection, int patience_ms)
{
	struct pollfd answer = { connection, POLLIN, 0 };
	int ready;

	while ((ready = poll(&answer, 1, patience_ms)) < 0)
		if (errno != EINTR)
			return negative_errno();
	return ready > 0 ? 0 : -ETIMEDOUT;
}

int keeper_trade_disk_usage(int connection, uint64_t outside_bytes, int patience_ms,
			    struct keeper_disk_usage *ret)
{
	_cleanup_json_ json_t *request =
		json_pack("{s:s,s:I}", "ask", "disk", "outside", (json_int_t)outside_bytes);
	_cleanup_(message_clear) struct message reply = { 0 };
	json_int_t bytes, refusals;

	int r = message_send(connection, request, NULL, 0);
	if (r >= 0)
		r = await_answer(connection, patience_ms);
	if (r >= 0)
		r = message_receive(connection, &reply, NULL);
	if (r < 0)
		return r;
	if (json_unpack(reply.body, "{s:I,s:I}", "bytes", &bytes, "refusals", &refusals) < 0)
		return -EBADMSG;

	*ret = (struct keeper_disk_usage){ (uint64_t)bytes, (uint64_t)refusals };
	return 0;
}

void keeper_hand_over_namespaces(int connection, const struct frame_fds *fds)
{
	static const char release[] = "{\"ask\":\"release\"}";

	frame_send(connection, release, sizeof(release) - 1, fds->items, fds->count);
}

int keeper_find_host_mount(const struct sbx_sandbox *sandbox, char **ret, struct sbx_error *err)
{
	_cleanup_json_ json_t *keeper = NULL;
	_cleanup_free_ char *dir = NULL;

	int r = keeper_describe(sandbox->dir_fd, &keeper, err);
	if (r < 0)
		return r;
	if (json_read_bytes(json_object_get(keeper, "mount_point"), &dir) < 0)
		return error_oom(err);

	/* Every mount that `mount` did not ask for is in the sandbox's own directory. */
	bool host_visible = json_is_true(json_object_get(keeper, "host_visible"));
	*ret = host_visible && dir && !path_below(dir, sandbox->spec.dir) ? TAKE_PTR(dir) : NULL;
	return 0;
}
