/* Working on the tree by path while commands use the mount. */
#include "fs/fuse/internal.h"

enum {
	/* A command can dirty its mappings for ever, so the wait for them has an end. */
	WRITE_BACK_ROUNDS_MAX = 1024,
};

static uint64_t count_write_backs(struct server *server)
{
	pthread_mutex_lock(&server->lock);
	uint64_t count = server->write_backs;
	pthread_mutex_unlock(&server->lock);
	return count;
}

struct write_back {
	struct server *server;
	int result;
};

/*
 * The kernel may only queue the writes, and sends a few at a time. A request of our own queues
 * behind those few, so once it is answered with no write before it, none is left.
 */
static void *run_write_back(void *data)
{
	struct write_back *job = data;
	struct server *server = job->server;

	/* Holding /dev/fuse open in a killed process, it would wait for its reply for ever. */
	thread_unshare_fds(server->root_fd);
	job->result = mount_start_write_back(server->root_fd);
	for (unsigned i = 0; job->result == 0 && i < WRITE_BACK_ROUNDS_MAX; i++) {
		uint64_t before = count_write_backs(server);

		job->result = mount_ping(server->root_fd);
		if (count_write_backs(server) == before)
			break;
	}
	return NULL;
}

static int write_back_mappings(struct server *server)
{
	struct write_back job = { server, 0 };
	pthread_t thread;

	int r = thread_start(&thread, run_write_back, &job);
	if (r < 0)
		return r;
	pthread_join(thread, NULL);
	return job.result;
}

int server_edit(struct server *server, server_edit_fn *edit, void *data, struct sbx_error *err)
{
	bool has_changed = false;

	int r = write_back_mappings(server);
	if (r == 0)
		r = invalidator_flush(server);
	if (r < 0)
		return error_errno(err, r, "cannot bring the workspace up to date");

	pthread_mutex_lock(&server->lock);
	if (server->stopped) {
		r = error_set(err, -ENOTCONN, "the sandbox is stopping; try again");
	} else {
		server->editing = true;
		tree_begin_edits(server->tree);
		r = edit(server->tree, data, err);
		tree_end_edits(server->tree);
		server->editing = false;
		catch_up_if_behind(server);
		has_changed = tree_has_invalidations(server->tree);
		/* Such an edit begins a step, as a command's write does. */
		if (has_changed && !server->steps.is_open)
			steps_note_write(server, 0, false);
	}
	pthread_mutex_unlock(&server->lock);

	int sent = invalidator_flush(server);
	if (has_changed)
		replay_wait(server->replay);
	if (r >= 0 && sent < 0)
		return error_errno(err, sent, "cannot show the result to the running commands");
	return r;
}
