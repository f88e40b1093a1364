/* Choosing and starting what carries each stream. */
#include <signal.h>

#include "common/platform.h"
#include "launcher/helpers/supervisor/supervisor.h"

enum {
	RELAY_STACK = 256 << 10,
};

static int copy_fd(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, SUPERVISOR_FD_COUNT);

	return copy < 0 ? negative_errno() : copy;
}

static struct relay *add_relay(struct command_streams *streams, void *(*run)(void *), int from,
			       int to)
{
	struct relay *relay = &streams->relays[streams->relay_count++];

	*relay = (struct relay){
		.from = from, .to = to, .run = run, .unread = -1, .capture.fd = -1
	};
	return relay;
}

static int give(struct command_streams *streams, int fd)
{
	if (fd >= 0)
		streams->theirs.items[streams->theirs.count++] = fd;
	return fd < 0 ? fd : 0;
}

static bool is_same_file(int a, int b)
{
	struct stat left, right;

	return fstat(a, &left) == 0 && fstat(b, &right) == 0 && left.st_dev == right.st_dev &&
	       left.st_ino == right.st_ino;
}

static bool is_null_device(int fd)
{
	struct stat given, null;

	return fstat(fd, &given) == 0 && S_ISCHR(given.st_mode) && stat("/dev/null", &null) == 0 &&
	       given.st_rdev == null.st_rdev;
}

static int prepare_input(struct command_streams *streams, int from)
{
	int ends[2];

	int r = open_pipe(ends);
	if (r < 0)
		return r;
	if (is_null_device(from)) {
		close(ends[1]);
		return give(streams, ends[0]);
	}

	add_relay(streams, relay_input, from, ends[1])->unread = ends[0];
	return give(streams, copy_fd(ends[0]));
}

static int prepare_output(struct command_streams *streams, const struct launch *launch, int stream)
{
	int ends[2];

	/* After 2>&1, one pipe keeps the two in order. */
	if (stream == STDERR_FILENO && launch->modes[1] == STREAM_RELAY &&
	    launch->modes[2] == STREAM_RELAY && is_same_file(STDOUT_FILENO, STDERR_FILENO))
		return give(streams, copy_fd(streams->theirs.items[streams->theirs.count - 1]));

	int r = open_pipe(ends);
	if (r < 0)
		return r;

	struct relay *relay = add_relay(streams, relay_output, ends[0], stream);
	if (stream <= STDERR_FILENO && launch->modes[stream] == STREAM_CAPTURE) {
		relay->capture = (struct capture){ stream, .header.limit = launch->max_output };
		relay->to = -1;
	}
	return give(streams, ends[1]);
}

/* Our copy is closed, or the other end would never see the command close its copy. */
static int give_directly(struct command_streams *streams, int stream)
{
	_cleanup_close_ int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	int r = null < 0 ? negative_errno() : give(streams, copy_fd(stream));
	return r == 0 && dup2(null, stream) < 0 ? negative_errno() : r;
}

_Static_assert((int)MAX_NAMED_FDS <= (int)INIT_MAX_NAMED_FDS, "init must take them all");

static int prepare_named(struct command_streams *streams, const struct launch *launch,
			 struct init_start *start)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < MAX_NAMED_FDS && launch->named_fds[i].fd >= 0; i++) {
		int fd = launch->named_fds[i].fd;

		start->named_fds[i] = (int32_t)launch->named_fds[i].number;
		r = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY
			    ? prepare_output(streams, launch, fd)
			    : prepare_input(streams, fd);
	}
	return r;
}

int streams_prepare(struct command_streams *streams, const struct launch *launch,
		    struct init_start *start)
{
	unsigned terminals = 0;

	int r = open_pipe(streams->stop);
	if (r == 0)
		r = open_pipe(streams->done);

	for (int stream = 0; r == 0 && stream < 3; stream++) {
		/* What lingers would keep the caller's pipe open, or die when that is closed. */
		if (launch->modes[stream] == STREAM_DIRECT &&
		    (stream == STDIN_FILENO || !(start->flags & INIT_LINGER)))
			r = give_directly(streams, stream);
		else if (isatty(stream))
			terminals |= 1u << stream;
		else if (stream == STDIN_FILENO)
			r = prepare_input(streams, stream);
		else
			r = prepare_output(streams, launch, stream);
	}
	terminal_prepare(&streams->terminal, terminals, start);
	return r < 0 ? r : prepare_named(streams, launch, start);
}

static int start_threads(struct command_streams *streams, const pthread_attr_t *attributes)
{
	for (; streams->started < streams->relay_count; streams->started++) {
		struct relay *relay = &streams->relays[streams->started];

		relay->stop = streams->stop[0];
		relay->done = copy_fd(streams->done[1]);
		if (relay->done < 0)
			return relay->done;

		int number = pthread_create(&relay->thread, attributes, relay->run, relay);
		if (number != 0) {
			closep(&relay->done);
			return -number;
		}
	}
	return 0;
}

int streams_start(struct command_streams *streams, int master)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	if (master >= 0) {
		int copy = copy_fd(master);
		if (copy < 0 || fcntl(master, F_SETFL, O_NONBLOCK) < 0)
			return negative_errno();

		streams->terminal.master = master;
		add_relay(streams, relay_output, copy, streams->terminal.screen);
		terminal_refresh(&streams->terminal);
	}

	int r = -pthread_attr_init(&attributes);
	if (r < 0)
		return r;
	pthread_attr_setstacksize(&attributes, RELAY_STACK);

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	r = start_threads(streams, &attributes);
	pthread_sigmask(SIG_SETMASK, &before, NULL);

	pthread_attr_destroy(&attributes);
	return r;
}

void streams_orphan(struct command_streams *streams, int parent_gone)
{
	for (size_t i = 0; i < streams->started; i++) {
		struct relay *relay = &streams->relays[i];

		closep(&relay->done);
		if (relay->run != relay_input)
			continue;
		closep(&relay->to);
		closep(&relay->unread);
		relay->from = -1;
	}
	streams_stop(streams);
	closep(&streams->done[0]);
	streams->done[0] = parent_gone;

	closep(&streams->terminal.master);
	streams->terminal = (struct terminal){ .keyboard = -1, .master = -1 };
}

void streams_want_output(const struct command_streams *streams, struct pollfd *out)
{
	for (size_t i = 0; i < MAX_RELAYS; i++) {
		bool ours = streams->done[0] < 0 && i < streams->started;

		out[i] = (struct pollfd){ ours ? streams->relays[i].from : -1, POLLIN, 0 };
	}
	if (streams->done[0] >= 0)
		out[0].fd = streams->done[0];
}

void streams_discard_output(struct command_streams *streams, const struct pollfd *ready)
{
	char data[64 << 10];

	if (streams->done[0] >= 0) {
		if (ready[0].revents)
			closep(&streams->done[0]);
		return;
	}
	for (size_t i = 0; i < streams->started; i++) {
		int *from = &streams->relays[i].from;

		if (!ready[i].revents)
			continue;

		ssize_t n = read(*from, data, sizeof(data));
		if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
			closep(from);
	}
}

void streams_stop(struct command_streams *streams)
{
	closep(&streams->stop[1]);
	closep(&streams->done[1]);
}

int streams_finish(struct command_streams *streams)
{
	int error = 0;

	for (size_t i = 0; i < streams->started; i++) {
		pthread_join(streams->relays[i].thread, NULL);
		if (streams->relays[i].error < 0)
			error = streams->relays[i].error;
	}
	return error;
}
