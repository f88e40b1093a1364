/*
 * pid 1 of the process table that a sandbox's commands share.
 *
 * Each command's init is a subreaper, so the command's tree stays below it whatever that does. But
 * an init is a process of the table like any other, and a command can kill it. Its tree then falls
 * to us. So every child of ours has lost its init, and is killed with all its descendants.
 *
 * No command can signal pid 1. One can still lower our resource limits, or fork faster than we
 * kill. So we exit on any failure, and the kernel then kills every process of the table.
 */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/platform.h"
#include "launcher/helpers/init/init.h"
#include "launcher/host/confine/filter.h"

enum {
	KILL_AGAIN_MS = 100,
};

/* A command's supervisor. */
struct table_client {
	int socket;
	int init; /* a pidfd; -1 until we are told of it, and once it has died */
	bool hung_up;
};

struct table {
	struct table_client *clients;
	size_t count;
	size_t namespace_count;
	bool keeper_gone;
	int proc_fd; /* some command's /proc, since we have none */
	struct tree_kill kill;
};

enum table_source {
	FROM_LISTENER,
	FROM_KEEPER,
	FROM_CHILDREN,
	FROM_FIRST_CLIENT, /* each has two: its socket, and its init */
};

static int accept_client(struct table *table)
{
	static const int namespaces[] = { TABLE_FD_PID_NS, TABLE_FD_USER_NS };

	_cleanup_close_ int socket = accept_socket(TABLE_FD_LISTENER);
	int r = socket < 0 ? socket
			   : array_grow(&table->clients, table->count, sizeof(*table->clients));
	if (r == 0 &&
	    init_note_send(socket, INIT_READY, 0, namespaces, table->namespace_count) == 0)
		table->clients[table->count++] =
			(struct table_client){ take_fd(&socket), -1, false };
	return r;
}

static int hear_client(struct table *table, struct table_client *client)
{
	_cleanup_(frame_fds_clear) struct frame_fds fds = { 0 };
	struct init_note note;

	int r = init_note_receive(client->socket, &note, &fds);
	if (r == -EPIPE) {
		client->hung_up = true;
		bool failed = client->init >= 0 &&
			      syscall(SYS_pidfd_send_signal, client->init, SIGKILL, NULL, 0) < 0;
		return failed && errno != ESRCH ? negative_errno() : 0;
	}
	if (r < 0 || fds.count != 2 || client->init >= 0)
		return -EBADMSG;

	closep(&table->proc_fd);
	client->init = take_fd(&fds.items[0]);
	table->proc_fd = take_fd(&fds.items[1]);
	return 0;
}

static int await_event(struct table *table, int timeout_ms)
{
	size_t count = table->count, size = FROM_FIRST_CLIENT + 2 * count;

	_cleanup_free_ struct pollfd *watched = calloc(size, sizeof(*watched));
	if (!watched)
		return -ENOMEM;

	struct pollfd *pairs = watched + FROM_FIRST_CLIENT;
	watched[FROM_LISTENER] = (struct pollfd){ TABLE_FD_LISTENER, POLLIN, 0 };
	watched[FROM_KEEPER] =
		(struct pollfd){ table->keeper_gone ? -1 : TABLE_FD_KEEPER, POLLIN, 0 };
	watched[FROM_CHILDREN] = (struct pollfd){ CHILD_WAKE_READ, POLLIN, 0 };
	for (size_t i = 0; i < count; i++) {
		const struct table_client *client = &table->clients[i];

		pairs[2 * i] = (struct pollfd){ client->hung_up ? -1 : client->socket, POLLIN, 0 };
		pairs[2 * i + 1] = (struct pollfd){ client->init, POLLIN, 0 };
	}
	if (poll(watched, size, timeout_ms) < 0)
		return errno == EINTR ? 0 : negative_errno();

	int r = 0;
	table->keeper_gone |= watched[FROM_KEEPER].revents != 0;
	for (size_t i = 0; r == 0 && i < count; i++) {
		if (pairs[2 * i + 1].revents)
			closep(&table->clients[i].init);
		if (pairs[2 * i].revents)
			r = hear_client(table, &table->clients[i]);
	}
	return r == 0 && watched[FROM_LISTENER].revents ? accept_client(table) : r;
}

/* The kernel hands over an init's children before it tells of its death. */
static void release_clients(struct table *table)
{
	for (size_t i = table->count; i-- > 0;)
		if (table->clients[i].hung_up && table->clients[i].init < 0) {
			close(table->clients[i].socket);
			table->clients[i] = table->clients[--table->count];
		}
}

/* Sets how long to wait before the next look. */
static int kill_orphans(struct table *table, int *ret_timeout_ms)
{
	if (!init_reap_all()) {
		tree_kill_clear(&table->kill);
		release_clients(table);
		*ret_timeout_ms = -1;
		return 0;
	}

	int r = process_tree_kill((struct process_tree){ table->proc_fd, 1 }, &table->kill);
	*ret_timeout_ms = r > 0 ? 0 : KILL_AGAIN_MS;
	return r;
}

static int set_up(void)
{
	struct rlimit files;

	prctl(PR_SET_NAME, "sbx-table");
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	int r = getpid() == 1 ? init_protect_self() : -EINVAL;
	if (r == 0)
		r = capabilities_drop(0);
	return r < 0 ? r : init_watch_children();
}

int init_hold_table(void)
{
	struct table table = {
		.namespace_count = fcntl(TABLE_FD_USER_NS, F_GETFD) < 0 ? 1 : 2,
		.proc_fd = -1,
	};
	int timeout_ms = -1, r = set_up();

	/* The supervisors end their commands when the keeper goes, and tell why. */
	while (r >= 0 && (!table.keeper_gone || table.count > 0)) {
		r = await_event(&table, timeout_ms);
		if (r >= 0)
			r = kill_orphans(&table, &timeout_ms);
	}
	free(table.clients);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
