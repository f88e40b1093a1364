/* The keeper's control thread. Its clients are the launcher's own programs, never the sandbox. */
#include <poll.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/message.h"
#include "common/platform.h"
#include "fs/change/edits.h"
#include "fs/tree/node.h"
#include "launcher/helpers/keeper/keeper.h"
#include "launcher/plan/provider/process_table.h"
#include "launcher/policy/project_secrets.h"

struct keeper_client {
	int fd;
	bool attached;
	bool is_verb;  /* it has sent an edit, so it stands for no command */
	bool released; /* its command has ended, though an owner may hold on to the connection */
	bool wants_stop;
	bool awaits_copies;	      /* its "ended" has not been answered */
	uint64_t ticket;	      /* for server_catch_up() */
	struct frame_fds handed_over; /* from keeper_hand_over_namespaces() */
};

struct keeper_clients {
	struct keeper_client *items;
	size_t count;
	bool ever_attached;
	bool ending;
	bool idle; /* the last wait timed out */
};

enum {
	/* How long a new keeper waits for the launcher that started it. */
	FIRST_CLIENT_MS = 5000,
	/* How long handed-over namespaces stay open, if their client stays connected. */
	HANDED_OVER_MS = 50,
	/* How long a keeper that must end goes on copying. The next keeper does the rest. */
	LAST_COPIES_MS = 3000,
};

static int answer_error(const struct keeper_client *client, int code, const char *what)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	error_errno(&err, code, "%s", what);
	return message_send_error(client->fd, &err);
}

/* After `rm -r` and a new clone, say. Landlock keeps this keeper out of the new directory. */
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

/*
 * An unused keeper ends without an answer, and the client then starts another on the new base. One
 * that is in use has to refuse.
 */
static int answer_for_lost_base(const struct keeper *keeper, struct keeper_clients *clients,
				const struct keeper_client *client)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	bool in_use = false;

	for (size_t i = 0; i < clients->count; i++)
		in_use |= clients->items[i].attached && !clients->items[i].released;
	clients->ending |= !in_use;
	if (!in_use)
		return 0;

	error_set(&err, -ESTALE,
		  "the base '%s' was removed or replaced while the sandbox was using it; run "
		  "`sbxctl stop %s` and try again",
		  keeper->spec.policy->base, sandbox_label(&keeper->spec));
	return message_send_error(client->fd, &err);
}

static int answer_attach(struct keeper *keeper, struct keeper_clients *clients,
			 struct keeper_client *client)
{
	if (has_lost_base(keeper))
		return answer_for_lost_base(keeper, clients, client);

	int r = server_sync(keeper->server);
	if (r < 0)
		return answer_error(client, r, "cannot bring the host's edits into the workspace");

	client->attached = clients->ever_attached = true;
	return keeper_answer_attach(client->fd, &keeper->link);
}

static int answer_socket(const struct keeper_client *client, int family)
{
	_cleanup_close_ int fd = open_socket(family, SOCK_STREAM);

	if (fd < 0)
		return answer_error(client, fd, "cannot make a socket in the sandbox");
	return keeper_answer_done(client->fd, fd);
}

static int end_step(struct tree *tree, void *data, struct sbx_error *err)
{
	(void)data;
	return tree_checkpoint(tree, CHECKPOINT_AUTOMATIC, NULL, NULL, err);
}

/* The copying goes on beside this thread. Until it is done, serve_once() calls this again. */
static int answer_ended(const struct keeper *keeper, struct keeper_client *client)
{
	client->awaits_copies = !server_catch_up(keeper->server, &client->ticket);
	if (client->awaits_copies)
		return 0;

	/* If this fails, as on a full disk, the command's changes are part of the next step. */
	server_edit(keeper->server, end_step, NULL, NULL);
	return keeper_answer_done(client->fd, -1);
}

struct requested_edit {
	const json_t *edit;
	int files_fd;
	json_t *answer;
};

static int run_edit(struct tree *tree, void *data, struct sbx_error *err)
{
	struct requested_edit *request = data;

	return edit_run(tree, request->edit, request->files_fd, &request->answer, err);
}

static int answer_edit(const struct keeper *keeper, const struct keeper_client *client,
		       const json_t *edit)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	/* A verb that gave up has released its lock, so the files may be another's by now. */
	if (wait_readable(client->fd, 0))
		return -EPIPE;

	_cleanup_close_ int files_fd = open_directory_at(keeper->dir_fd, KEEPER_EDIT_FILES);
	struct requested_edit request = { edit, files_fd, NULL };

	int r = server_edit(keeper->server, run_edit, &request, &err);
	_cleanup_json_ json_t *answer = request.answer;
	return r < 0 ? message_send_error(client->fd, &err)
		     : message_send(client->fd, answer, NULL, 0);
}

struct opening {
	const struct policy *policy;
	struct strv tracked;
};

static int hide_secrets(struct tree *tree, void *data, struct sbx_error *err)
{
	const struct opening *opening = data;
	struct path_check check = { 0 };

	int r = project_secrets_make_check(opening->policy, &opening->tracked, &check, err);
	if (r >= 0)
		tree_set_check(tree, check);
	return r;
}

static int answer_open(const struct keeper *keeper, const struct keeper_client *client,
		       const json_t *tracked)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct opening opening = { .policy = keeper->spec.policy };

	keeper->spec.policy->opened = true;

	int r = json_read_bytes_list(tracked, &opening.tracked) < 0
			? error_oom(&err)
			: server_edit(keeper->server, hide_secrets, &opening, &err);
	strv_clear(&opening.tracked);
	return r < 0 ? message_send_error(client->fd, &err) : keeper_answer_done(client->fd, -1);
}

/* Only a command can watch files, and replaying a large edit for nobody takes seconds. */
static void expect_watchers(const struct keeper *keeper, const struct keeper_clients *clients)
{
	bool expected = false;

	for (size_t i = 0; i < clients->count; i++)
		expected |= clients->items[i].attached && !clients->items[i].is_verb;
	server_expect_watchers(keeper->server, expected);
}

static int answer(struct keeper *keeper, struct keeper_clients *clients,
		  struct keeper_client *client)
{
	struct keeper_client_request request;

	int r = keeper_receive_request(client->fd, &request);
	if (r < 0)
		return r;
	_cleanup_json_ json_t *body = request.body;
	if (request.ask != KEEPER_ASK_RELEASE)
		frame_fds_clear(&request.fds);

	switch (request.ask) {
	case KEEPER_ASK_ATTACH:
		return answer_attach(keeper, clients, client);
	case KEEPER_ASK_DESCRIBE:
		return keeper_answer_describe(client->fd, &keeper->link,
					      server_request_counts(keeper->server));
	case KEEPER_ASK_SOCKET:
		return answer_socket(client, (int)request.argument);
	case KEEPER_ASK_DISK:
		server_set_outside_usage(keeper->server, request.argument);
		struct server_usage usage = server_usage(keeper->server);
		return keeper_answer_disk(client->fd, usage.bytes, usage.refusals);
	case KEEPER_ASK_ENDED:
		client->ticket = 0;
		return answer_ended(keeper, client);
	case KEEPER_ASK_EDIT:
		client->is_verb = true;
		expect_watchers(keeper, clients);
		return answer_edit(keeper, client, json_object_get(body, "edit"));
	case KEEPER_ASK_OPEN:
		return answer_open(keeper, client, json_object_get(body, "tracked"));
	case KEEPER_ASK_RELEASE:
		frame_fds_clear(&client->handed_over);
		client->handed_over = request.fds;
		client->released = true;
		return 0;
	case KEEPER_ASK_STOP:
		/* A verb that gave up has let commands in again, which must not be ended. */
		if (wait_readable(client->fd, 0))
			return -EPIPE;
		client->wants_stop = clients->ending = true;
		return 0;
	default:
		return answer_error(client, -EPROTO,
				    "the running keeper is of another version of sbx");
	}
}

static void accept_client(struct keeper_clients *clients)
{
	_cleanup_close_ int fd = accept_socket(KEEPER_FD_LISTENER);

	if (fd == -EMFILE || fd == -ENFILE)
		sleep_ms(10);
	if (fd >= 0 &&
	    array_grow(&clients->items, clients->count, sizeof(struct keeper_client)) == 0)
		clients->items[clients->count++] = (struct keeper_client){ .fd = take_fd(&fd) };
}

static bool any_attached(const struct keeper_clients *clients)
{
	for (size_t i = 0; i < clients->count; i++)
		if (clients->items[i].attached)
			return true;
	return false;
}

/* Waits up to @timeout_ms, and answers what has come. Returns false when it must end. */
static bool serve_once(struct keeper *keeper, struct keeper_clients *clients, int timeout_ms)
{
	size_t count = clients->count;
	bool any_handed_over = false, any_awaiting = false;

	_cleanup_free_ struct pollfd *watched = calloc(count + 3, sizeof(*watched));
	if (!watched)
		return false;

	for (size_t i = 0; i < count; i++) {
		watched[i] = (struct pollfd){ clients->items[i].fd, POLLIN, 0 };
		any_handed_over |= clients->items[i].handed_over.count > 0;
		any_awaiting |= clients->items[i].awaits_copies;
	}
	watched[count] = (struct pollfd){ KEEPER_FD_LISTENER, POLLIN, 0 };
	watched[count + 1] = (struct pollfd){ server_ended_fd(keeper->server), POLLIN, 0 };
	watched[count + 2] = (struct pollfd){ keeper->table, POLLIN, 0 };

	int wait_ms = any_awaiting ? 0 : any_handed_over ? HANDED_OVER_MS : timeout_ms;
	int ready = poll(watched, (nfds_t)count + 3, wait_ms);
	if (ready < 0 || watched[count + 1].revents || watched[count + 2].revents)
		return ready < 0 && errno == EINTR;

	clients->idle = ready == 0 && !any_awaiting && !any_handed_over;
	for (size_t i = 0; ready == 0 && i < count; i++)
		frame_fds_clear(&clients->items[i].handed_over);

	for (size_t i = count; i-- > 0;) {
		struct keeper_client *client = &clients->items[i];

		int r = watched[i].revents	? answer(keeper, clients, client)
			: client->awaits_copies ? answer_ended(keeper, client)
						: 0;
		if (r < 0) {
			close(client->fd);
			frame_fds_clear(&client->handed_over);
			*client = clients->items[--clients->count];
		}
	}
	if (watched[count].revents)
		accept_client(clients);
	return !clients->ending;
}

/* The socket is removed before the lock is released, or it might be the next keeper's. */
static void release_sandbox(const struct keeper *keeper)
{
	if (keeper->dir_fd >= 0)
		unlinkat(keeper->dir_fd, SANDBOX_KEEPER_SOCKET, 0);
	if (keeper->table >= 0)
		unlinkat(keeper->dir_fd, TABLE_SOCKET, 0);
	close(KEEPER_FD_LOCK);
}

static void make_last_copies(const struct keeper *keeper)
{
	uint64_t deadline = monotonic_ms() + LAST_COPIES_MS, ticket = 0;

	while (!server_catch_up(keeper->server, &ticket) && monotonic_ms() < deadline)
		continue;
}

void keeper_serve(struct keeper *keeper)
{
	struct keeper_clients clients = { 0 };
	uint64_t last_use = monotonic_ms(), ticket = 0;

	for (bool busy = false;; busy = any_attached(&clients)) {
		int linger = clients.ever_attached ? keeper->linger_ms : FIRST_CLIENT_MS;
		uint64_t idle = monotonic_ms() - last_use;
		int timeout = -1;

		if (!busy)
			timeout = idle < (uint64_t)linger ? linger - (int)idle : 0;
		expect_watchers(keeper, &clients);
		if (!serve_once(keeper, &clients, timeout))
			break;
		/* An idle keeper ends once it has made the copies that nobody waited for. */
		if (!clients.idle)
			ticket = 0;
		else if (server_catch_up(keeper->server, &ticket))
			break;
		if (busy)
			last_use = monotonic_ms();
	}

	for (size_t i = 0; i < clients.count; i++)
		if (clients.items[i].attached)
			keeper_announce_stop(clients.items[i].fd);
	make_last_copies(keeper);
	server_stop(keeper->server);
	close(KEEPER_FD_LISTENER);
	release_sandbox(keeper);
	for (size_t i = 0; i < clients.count; i++) {
		if (clients.items[i].wants_stop)
			keeper_answer_done(clients.items[i].fd, -1);
		close(clients.items[i].fd);
	}
	free(clients.items);
}

void keeper_refuse(const struct keeper *keeper, const struct sbx_error *reason)
{
	struct pollfd listener = { KEEPER_FD_LISTENER, POLLIN, 0 };

	release_sandbox(keeper);
	while (poll(&listener, 1, 0) > 0) {
		_cleanup_close_ int fd = accept_socket(KEEPER_FD_LISTENER);
		if (fd < 0)
			return;
		message_send_error(fd, reason);
	}
}
