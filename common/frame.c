/* A frame is its length, 32 bits in the machine's order, and then its bytes. */
#include "common/frame.h"

#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/platform.h"

union control {
	struct cmsghdr align;
	char space[CMSG_SPACE(FRAME_MAX_FDS * sizeof(int))];
};

static int peer_error(int code)
{
	return code == -ECONNRESET || code == -ENOTCONN ? -EPIPE : code;
}

static void attach_fds(struct msghdr *message, union control *control, const int *fds, size_t count)
{
	message->msg_control = control;
	message->msg_controllen = CMSG_SPACE(count * sizeof(int));

	control->align.cmsg_level = SOL_SOCKET;
	control->align.cmsg_type = SCM_RIGHTS;
	control->align.cmsg_len = CMSG_LEN(count * sizeof(int));
	memcpy(control->space + CMSG_LEN(0), fds, count * sizeof(int));
}

int frame_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count)
{
	uint32_t length = (uint32_t)size;
	struct iovec parts[] = { { &length, sizeof(length) }, { (void *)data, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union control control = { .space = { 0 } };

	if (size > FRAME_MAX_SIZE || fd_count > FRAME_MAX_FDS)
		return -E2BIG;
	if (fd_count > 0)
		attach_fds(&message, &control, fds, fd_count);

	while (parts[0].iov_len + parts[1].iov_len > 0) {
		ssize_t sent = socket_send_message(socket, &message);
		if (sent == -EINTR)
			continue;
		if (sent < 0)
			return peer_error((int)sent);

		message.msg_control = NULL;
		message.msg_controllen = 0;
		for (size_t i = 0, left = (size_t)sent; left > 0 && i < ARRAY_SIZE(parts); i++) {
			size_t step = left < parts[i].iov_len ? left : parts[i].iov_len;

			parts[i].iov_base = (char *)parts[i].iov_base + step;
			parts[i].iov_len -= step;
			left -= step;
		}
	}
	return 0;
}

static int receive_exactly(int socket, void *data, size_t size)
{
	ssize_t n = read_full(socket, data, size);
	if (n < 0)
		return peer_error((int)n);
	return (size_t)n == size ? 0 : -EPIPE;
}

static int receive_length(int socket, uint32_t *length, struct frame_fds *fds)
{
	union control control = { .space = { 0 } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ length, sizeof(*length) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t n;

	while ((n = socket_receive_message(socket, &message)) == -EINTR)
		continue;
	if (n <= 0)
		return n < 0 ? peer_error((int)n) : -EPIPE;

	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
		fds->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->items, control.space + CMSG_LEN(0), fds->count * sizeof(int));
	}
	if (message.msg_flags & MSG_CTRUNC)
		return -EMFILE;
	return receive_exactly(socket, (char *)length + n, sizeof(*length) - (size_t)n);
}

int frame_receive(int socket, struct buffer *data, struct frame_fds *fds)
{
	uint32_t length = 0;

	int r = receive_length(socket, &length, fds);
	if (r == 0)
		r = length > FRAME_MAX_SIZE ? -E2BIG : buffer_reserve(data, length);
	if (r == 0)
		r = receive_exactly(socket, data->data, length);
	if (r < 0) {
		frame_fds_clear(fds);
		return r;
	}

	data->size = length;
	data->data[length] = '\0';
	return 0;
}

void frame_fds_clear(struct frame_fds *fds)
{
	while (fds->count > 0)
		closep(&fds->items[--fds->count]);
}

bool wait_readable(int fd, unsigned timeout_ms)
{
	uint64_t now = monotonic_ms(), deadline = now + timeout_ms;
	int ready;

	while ((ready = poll(&(struct pollfd){ fd, POLLIN, 0 }, 1,
			     now < deadline ? (int)(deadline - now) : 0)) < 0 &&
	       errno == EINTR)
		now = monotonic_ms();
	return ready > 0;
}

static int open_socket_at(int dir_fd, const char *name, bool serve)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	_cleanup_free_ char *path = NULL;

	int r = path_through_fd(dir_fd, name, &path);
	if (r < 0)
		return r;
	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, strlen(path));

	_cleanup_close_ int fd = open_socket(AF_UNIX, SOCK_STREAM);
	if (fd < 0)
		return fd;

	if (serve)
		r = bind(fd, generic, sizeof(address)) < 0 ? -1 : listen(fd, SOMAXCONN);
	else
		while ((r = connect(fd, generic, sizeof(address))) < 0 && errno == EINTR)
			continue;
	return r < 0 ? negative_errno() : take_fd(&fd);
}

int socket_listen_at(int dir_fd, const char *name)
{
	return open_socket_at(dir_fd, name, true);
}

int socket_connect_at(int dir_fd, const char *name)
{
	return open_socket_at(dir_fd, name, false);
}
