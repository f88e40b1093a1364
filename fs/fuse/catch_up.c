/*
 * The thread that makes the copies which renames and removals have left. It starts on them once
 * those have paused, or at once if someone waits, and shares the tree with the workers meanwhile.
 */
#include "common/clock.h"
#include "fs/fuse/internal.h"

enum {
	QUIET_MS = 200,
	/* It does not wait for a pause any longer than this. */
	DELAY_MAX_MS = 10 * 1000,
	WAIT_MS = 20,
	/* How long it keeps the tree locked, and then how long it leaves it to the workers. */
	TURN_NS = 1000 * 1000,
	REST_NS = 50 * 1000,
};

static void wait_for_news(struct server *server, long wait_ms)
{
	uint64_t at = clock_ns(CLOCK_REALTIME) + (uint64_t)wait_ms * 1000000;
	const struct timespec until = { (time_t)(at / 1000000000), (long)(at % 1000000000) };

	pthread_cond_timedwait(&server->catch_up.news, &server->lock, &until);
}

static bool is_behind(const struct server *server)
{
	return !tree_has_caught_up(server->tree, tree_backlog_mark(server->tree));
}

static void wait_for_pause(struct server *server)
{
	uint64_t mark = 0;

	for (unsigned waited = 0; waited < DELAY_MAX_MS; waited += QUIET_MS) {
		if (!tree_has_caught_up(server->tree, server->catch_up.awaited) ||
		    mark == tree_backlog_mark(server->tree))
			break;
		mark = tree_backlog_mark(server->tree);
		wait_for_news(server, QUIET_MS);
	}
}

/* A mutex is not fair: without a rest, this thread would have it back before a worker woke. */
static bool take_turns(void *data)
{
	struct server *server = data;

	if (clock_ns(CLOCK_MONOTONIC) >= server->catch_up.turn_end) {
		pthread_mutex_unlock(&server->lock);
		nanosleep(&(struct timespec){ .tv_nsec = REST_NS }, NULL);
		pthread_mutex_lock(&server->lock);
		server->catch_up.turn_end = clock_ns(CLOCK_MONOTONIC) + TURN_NS;
	}
	return !server->stopped;
}

static void *run_catch_up(void *data)
{
	struct server *server = data;

	pthread_mutex_lock(&server->lock);
	while (!server->stopped && is_behind(server)) {
		wait_for_pause(server);
		if (!server->stopped)
			tree_catch_up(server->tree, take_turns, server);
		pthread_cond_broadcast(&server->catch_up.news);
	}
	server->catch_up.running = false;
	pthread_mutex_unlock(&server->lock);
	return NULL;
}

void catch_up_if_behind(struct server *server)
{
	if (!server->catch_up.running && !server->stopped && is_behind(server))
		server->catch_up.running = thread_start(NULL, run_catch_up, server) == 0;
}

bool server_catch_up(struct server *server, uint64_t *ticket)
{
	pthread_mutex_lock(&server->lock);
	if (*ticket == 0)
		*ticket = server->catch_up.awaited = tree_backlog_mark(server->tree);

	catch_up_if_behind(server);
	if (server->catch_up.running && !tree_has_caught_up(server->tree, *ticket)) {
		pthread_cond_broadcast(&server->catch_up.news);
		wait_for_news(server, WAIT_MS);
	}

	bool done = !server->catch_up.running || tree_has_caught_up(server->tree, *ticket);
	pthread_mutex_unlock(&server->lock);
	return done;
}
