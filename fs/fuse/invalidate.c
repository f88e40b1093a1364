/*
 * Making the kernel forget what host edits have made stale. To do that the kernel takes locks which
 * a client may hold while it awaits a reply, so no worker does it, nor anyone with the tree locked.
 */
#include <poll.h>
#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "fs/fuse/internal.h"

enum {
	/* Between polls of what has no watch, for a mount that the host sees. */
	POLL_MS = 1000,
	/* A pause that lets the reports of a busy host be handled together. */
	GATHER_MS = 2,
};

static int send_one(struct server *server, const struct invalidation *invalidation)
{
	int r = -ENOENT;

	if (invalidation->node)
		r = fuse_lowlevel_notify_inval_inode(
			server->session, number_of_node(server, invalidation->node), 0, 0);
	/* An unknown node may be in a reply under way. Invalidating the name waits for that. */
	if (r == -ENOENT && invalidation->directory)
		r = fuse_lowlevel_notify_inval_entry(
			server->session, number_of_node(server, invalidation->directory),
			invalidation->name, strlen(invalidation->name));
	return r == -ENOENT || r == -ENOTDIR ? 0 : r;
}

static void send_all(struct server *server)
{
	for (size_t i = 0; i < server->sending.count; i++) {
		int r = send_one(server, &server->sending.items[i]);

		if (r < 0 && server->send_error == 0)
			server->send_error = r;
	}
}

/*
 * If the process is killed, a thread that is invalidating may stay in the kernel until the
 * connection is aborted. This one holds no other descriptor, so sockets and locks close at once.
 */
static void *run_sender(void *data)
{
	struct server *server = data;

	thread_unshare_fds(fuse_session_fd(server->session));
	send_all(server);
	return NULL;
}

static int send_pending(struct server *server, bool poll)
{
	struct notices notices = { 0 };
	pthread_t sender;
	int r = -ENOTCONN;

	pthread_mutex_lock(&server->send_lock);
	pthread_mutex_lock(&server->lock);
	if (!server->stopped) {
		r = tree_take_invalidations(server->tree, poll, &server->sending);
		tree_take_notices(server->tree, &notices);
		tree_end_operation(server->tree);
	}
	if (!server->initialized)
		invalidations_clear(&server->sending);
	server->wake_sent = false;
	pthread_mutex_unlock(&server->lock);

	if (server->sending.count > 0 && thread_start(&sender, run_sender, server) == 0)
		pthread_join(sender, NULL);
	else
		send_all(server);
	invalidations_clear(&server->sending);

	/* Only now, or a watcher would look at once and find the old state. */
	pthread_mutex_lock(&server->lock);
	replay_add(server->replay, &notices);
	pthread_mutex_unlock(&server->lock);
	if (r == 0)
		r = server->send_error;
	pthread_mutex_unlock(&server->send_lock);
	return r;
}

int server_sync(struct server *server)
{
	return send_pending(server, true);
}

int invalidator_flush(struct server *server)
{
	return send_pending(server, false);
}

void invalidator_wake(struct server *server)
{
	if (!server->wake_sent) {
		server->wake_sent = true;
		write_all(server->wake[1], "", 1);
	}
}

static void *run_invalidator(void *data)
{
	struct server *server = data;
	struct pollfd fds[] = { { server->wake[0], POLLIN, 0 }, { server->watch_fd, POLLIN, 0 } };
	char bytes[16];

	for (;;) {
		pthread_mutex_lock(&server->lock);
		bool must_poll = server->on_host && tree_is_partly_unwatched(server->tree);
		pthread_mutex_unlock(&server->lock);

		int ready = poll(fds, ARRAY_SIZE(fds), must_poll ? POLL_MS : -1);
		if (fds[0].revents && read(fds[0].fd, bytes, sizeof(bytes)) < 0)
			return NULL;
		if (send_pending(server, ready == 0) == -ENOTCONN)
			return NULL;
		sleep_ms(GATHER_MS);
	}
}

void server_expect_watchers(struct server *server, bool expected)
{
	pthread_mutex_lock(&server->lock);
	tree_want_notices(server->tree, server->replay && (expected || server->on_host));
	if (!expected && !server->on_host)
		replay_forget(server->replay);
	pthread_mutex_unlock(&server->lock);
}

int invalidator_start(struct server *server)
{
	server->replay = replay_new(server);
	tree_want_notices(server->tree, server->replay != NULL);
	return tree_watch_base(server->tree, &server->watch_fd)
		       ? thread_start(NULL, run_invalidator, server)
		       : 0;
}
