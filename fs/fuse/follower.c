/*
 * Telling the kernel of host edits. The kernel takes locks for that which a client may hold while
 * it waits for an answer, so it is never done by a worker, nor with the tree locked.
 */
#include <poll.h>
#include <string.h>

#include "common/clock.h"
#include "fs/fuse/session.h"

enum {
	/* Between polls of what has no watch, for a mount that the host sees. */
	POLL_MS = 1000,
	/* Lets the reports of a busy host gather. */
	GATHER_MS = 2,
};

static int tell(struct server *server, const struct notice *notice)
{
	int r = -ENOENT;

	if (notice->node)
		r = fuse_lowlevel_notify_inval_inode(server->session,
						     number_of_node(server, notice->node), 0, 0);
	/* A node that it does not know may be in a reply on its way. Dropping the name waits for
	 * that. */
	if (r == -ENOENT && notice->directory)
		r = fuse_lowlevel_notify_inval_entry(server->session,
						     number_of_node(server, notice->directory),
						     notice->name, strlen(notice->name));
	return r == -ENOENT || r == -ENOTDIR ? 0 : r;
}

struct telling {
	struct server *server;
	const struct notices *notices;
};

static void tell_all(const struct telling *telling)
{
	struct server *server = telling->server;

	for (size_t i = 0; i < telling->notices->count; i++) {
		int r = tell(server, &telling->notices->items[i]);

		if (r < 0 && server->untold == 0)
			server->untold = r;
	}
}

static void *run_teller(void *data)
{
	const struct telling *telling = data;

	thread_part_ways(fuse_session_fd(telling->server->session));
	tell_all(telling);
	return NULL;
}

/*
 * If the process is killed meanwhile, the thread that tells may stay in the kernel until someone
 * aborts the connection. So it holds no other descriptor: sockets and locks show the death at once.
 */
static void tell_apart(struct server *server, const struct notices *notices)
{
	struct telling telling = { server, notices };
	pthread_t teller;

	if (thread_start(&teller, run_teller, &telling) == 0)
		pthread_join(teller, NULL);
	else
		tell_all(&telling);
}

static int catch_up(struct server *server, bool poll)
{
	struct notices notices = { 0 };
	int r = -ENOTCONN;

	pthread_mutex_lock(&server->telling);
	pthread_mutex_lock(&server->lock);
	if (!server->stopped) {
		r = tree_take_notices(server->tree, poll, &notices);
		tree_rest(server->tree);
	}
	if (!server->initialized)
		notices_clear(&notices);
	server->has_news = false;
	pthread_mutex_unlock(&server->lock);

	if (notices.count > 0)
		tell_apart(server, &notices);
	if (r == 0)
		r = server->untold;
	pthread_mutex_unlock(&server->telling);
	notices_clear(&notices);
	return r;
}

int server_sync(struct server *server)
{
	return catch_up(server, true);
}

static void *follow(void *data)
{
	struct server *server = data;
	struct pollfd fds[] = { { server->news[0], POLLIN, 0 }, { server->watch_fd, POLLIN, 0 } };
	char rings[16];

	for (;;) {
		pthread_mutex_lock(&server->lock);
		bool must_poll = server->on_host && tree_is_partly_unwatched(server->tree);
		pthread_mutex_unlock(&server->lock);

		int ready = poll(fds, ARRAY_SIZE(fds), must_poll ? POLL_MS : -1);
		if (fds[0].revents && read(fds[0].fd, rings, sizeof(rings)) < 0)
			return NULL;
		if (catch_up(server, ready == 0) == -ENOTCONN)
			return NULL;
		sleep_ms(GATHER_MS);
	}
}

int follower_start(struct server *server)
{
	return tree_follow(server->tree, &server->watch_fd) ? thread_start(NULL, follow, server)
							    : 0;
}
