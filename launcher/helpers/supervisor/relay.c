/* The threads that copy a command's input and output. */
#include <poll.h>
#include <sys/ioctl.h>

#include "common/file.h"
#include "common/platform.h"
#include "launcher/helpers/supervisor/supervisor.h"

enum {
	PIECE = 64 << 10,
	PAGE = 4096,
	/* More than a pipe or a terminal holds. Past it, the writer is not our dead command. */
	LARGEST_REMAINDER = 4 << 20,
};

/* Returns false if the command has ended. */
static bool await(const struct relay *relay, int fd, short events)
{
	struct pollfd watched[] = { { relay->stop, POLLIN, 0 }, { fd, events, 0 } };

	while (poll(watched, ARRAY_SIZE(watched), -1) < 0 && errno == EINTR)
		continue;
	return !watched[0].revents;
}

static size_t unread_bytes(const struct relay *relay)
{
	int count = 0;

	return ioctl(relay->unread, FIONREAD, &count) < 0 ? 0 : (size_t)count;
}

static void discard(int fd, char *scratch, size_t size)
{
	struct pollfd ready = { fd, POLLIN, 0 };

	while (size > 0 && poll(&ready, 1, 0) > 0) {
		ssize_t n = read(fd, scratch, size);
		if (n <= 0)
			return;
		size -= (size_t)n;
	}
}

/*
 * `while read line; do sbxctl exec ...; done` must keep its other lines. So the start of a pipe is
 * shown to the command a page at a time, and taken out once it has read it. Returns false at the
 * end of the input or of the command, and true if the rest is to be copied.
 */
static bool peek_from_pipe(struct relay *relay, char *scratch)
{
	if (pipe_resize(relay->to, PAGE) < 0)
		return true;

	for (size_t total = 0; total < PIECE;) {
		if (!await(relay, relay->from, POLLIN))
			return false;

		ssize_t copied = pipe_peek(relay->from, relay->to, PAGE);
		if (copied == -EAGAIN || copied == -EINTR)
			continue;
		if (copied == 0)
			return false;
		if (copied < 0)
			break;

		bool running = await(relay, relay->to, POLLOUT);
		size_t left = unread_bytes(relay);
		discard(relay->from, scratch, left < (size_t)copied ? (size_t)copied - left : 0);
		if (!running)
			return false;
		total += (size_t)copied;
	}
	pipe_resize(relay->to, PIECE);
	return true;
}

/* Returns how much was taken from the input and never written. */
static size_t copy_input(struct relay *relay, char *data)
{
	while (await(relay, relay->from, POLLIN)) {
		ssize_t size = read(relay->from, data, PIECE);
		if (size < 0 && (errno == EINTR || errno == EAGAIN))
			continue;
		if (size <= 0)
			break;

		for (ssize_t done = 0; done < size;) {
			ssize_t n = write(relay->to, data + done, (size_t)(size - done));
			if (n > 0)
				done += n;
			else if (!await(relay, relay->to, POLLOUT))
				return (size_t)(size - done);
		}
	}
	return 0;
}

void *relay_input(void *argument)
{
	struct relay *relay = argument;
	struct stat status = { 0 };
	size_t unwritten = 0;
	char data[PIECE];

	fstat(relay->from, &status);
	fcntl(relay->to, F_SETFL, O_NONBLOCK);
	if (!S_ISFIFO(status.st_mode) || peek_from_pipe(relay, data))
		unwritten = copy_input(relay, data);
	closep(&relay->to);

	if (S_ISREG(status.st_mode)) {
		await(relay, -1, 0);
		lseek(relay->from, -(off_t)(unwritten + unread_bytes(relay)), SEEK_CUR);
	}
	closep(&relay->done);
	return NULL;
}

/* The caller may have made its descriptor non-blocking. */
static int deliver(struct relay *relay, const char *data, size_t size)
{
	if (relay->capture.fd >= 0)
		return capture_write(&relay->capture, data, size);

	while (size > 0) {
		ssize_t n = write(relay->to, data, size);

		if (n < 0 && errno != EAGAIN && errno != EINTR)
			return negative_errno();
		if (n < 0)
			poll(&(struct pollfd){ relay->to, POLLOUT, 0 }, 1, -1);
		else
			data += n, size -= (size_t)n;
	}
	return 0;
}

static int copy_output(struct relay *relay)
{
	struct pollfd watched[] = {
		{ relay->from, POLLIN, 0 },
		{ relay->stop, POLLIN, 0 },
		{ relay->to, 0, 0 },
	};
	char data[PIECE];

	for (size_t remainder = 0; remainder < LARGEST_REMAINDER;) {
		if (poll(watched, ARRAY_SIZE(watched), -1) < 0)
			continue;
		if (watched[2].revents & POLLERR)
			return -EPIPE;
		if (watched[2].revents)
			watched[2].fd = -1;

		ssize_t size = read(relay->from, data, sizeof(data));
		if (size < 0 && (errno == EINTR || (errno == EAGAIN && !watched[1].revents)))
			continue;
		if (size <= 0)
			break;

		int r = deliver(relay, data, (size_t)size);
		if (r < 0)
			return r;
		remainder += watched[1].revents ? (size_t)size : 0;
	}
	return 0;
}

void *relay_output(void *argument)
{
	struct relay *relay = argument;

	fcntl(relay->from, F_SETFL, O_NONBLOCK);
	int r = copy_output(relay);
	bool reader_left = r == -EPIPE || r == -ECONNRESET || (r == -EIO && isatty(relay->from));
	relay->error = reader_left ? 0 : r;

	/* The command now gets SIGPIPE, as it would have from the caller's own pipe. */
	closep(&relay->from);
	closep(&relay->done);
	return NULL;
}
