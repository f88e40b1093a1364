/* Binding, and the care that a Unix socket's file needs. */
#include "tools/http/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/units.h"

enum {
	LOCK_TRIES = 100,
	LOCK_PAUSE_MS = 10,
	MAX_SOCKET_PATH = sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1,
};

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

int listen_address_parse(const char *text, struct listen_address *out, struct sbx_error *err)
{
	const char *path = text_after(text, "unix:");
	const char *colon = strrchr(text, ':');
	uint64_t port;

	if (path && strlen(path) > MAX_SOCKET_PATH)
		return error_set(err, -EINVAL,
				 "--listen: a socket's path holds %d bytes at most; choose a "
				 "shorter one, or a relative one",
				 MAX_SOCKET_PATH);
	if (path && path[0] != '\0')
		return (out->path = strdup(path)) ? 0 : error_oom(err);
	if (path || !colon || colon == text || parse_count(colon + 1, 0, 65535, &port, NULL) < 0)
		return error_set(err, -EINVAL,
				 "--listen: '%s' is no address; write unix:PATH or HOST:PORT",
				 text);

	size_t size = (size_t)(colon - text);
	bool bracketed = size > 2 && text[0] == '[' && colon[-1] == ']';
	out->host = bracketed ? strndup(text + 1, size - 2) : strndup(text, size);
	out->port = strdup(colon + 1);
	return out->host && out->port ? 0 : error_oom(err);
}

void listen_address_clear(struct listen_address *address)
{
	free(address->path);
	free(address->host);
	free(address->port);
	*address = (struct listen_address){ 0 };
}

static int open_nonblocking_socket(int family)
{
	_cleanup_close_ int fd = open_socket(family, SOCK_STREAM);

	if (fd < 0)
		return fd;
	return fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? negative_errno() : take_fd(&fd);
}

/*
 * Between bind() and listen() a socket looks stale, so starting servers lock its directory.
 * Anybody who can read the directory can hold that lock, so the wait is bounded.
 */
static int lock_parent(const char *path)
{
	_cleanup_free_ char *parent = path_dirname(path);
	int fd = parent ? open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	for (int i = 0; fd >= 0 && i < LOCK_TRIES; i++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			break;
		sleep_ms(LOCK_PAUSE_MS);
	}
	return fd;
}

static int remove_stale_socket(const struct sockaddr_un *address, struct sbx_error *err)
{
	const char *path = address->sun_path;
	struct stat st;

	if (lstat(path, &st) < 0)
		return 0;
	if (!S_ISSOCK(st.st_mode))
		return error_set(err, -EEXIST, "'%s' exists and is no socket; choose another path",
				 path);

	_cleanup_close_ int client = open_nonblocking_socket(AF_UNIX);
	if (client < 0)
		return error_errno(err, client, "cannot open a socket");
	if (connect(client, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno != ECONNREFUSED)
		return error_set(err, -EADDRINUSE,
				 "'%s' is in use; stop its server, or choose another path", path);
	if (unlink(path) < 0)
		return error_errno(err, negative_errno(), "cannot replace '%s'", path);
	return 0;
}

static int listen_on_path(struct listener *listener, struct sbx_error *err)
{
	const char *path = listener->address.path;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	_cleanup_close_ int lock = lock_parent(path);
	struct stat st;

	(void)lock;
	memcpy(address.sun_path, path, strlen(path) + 1);
	int r = remove_stale_socket(&address, err);
	if (r < 0)
		return r;

	listener->fd = open_nonblocking_socket(AF_UNIX);
	if (listener->fd < 0)
		return error_errno(err, listener->fd, "cannot open a socket");

	mode_t saved_umask = umask(0177);
	r = bind(listener->fd, (const struct sockaddr *)&address, sizeof(address));
	umask(saved_umask);
	if (r < 0 || lstat(path, &st) < 0 || listen(listener->fd, SOMAXCONN) < 0)
		return error_errno(err, negative_errno(), "cannot listen on '%s'", path);

	listener->has_file = true;
	listener->device = st.st_dev;
	listener->inode = st.st_ino;
	listener->name = text_format("unix:%s", path);
	return listener->name ? 0 : error_oom(err);
}

static int bind_port(const struct addrinfo *address)
{
	_cleanup_close_ int fd = open_nonblocking_socket(address->ai_family);
	const int on = 1;

	if (fd < 0)
		return fd;
	/* Connections inherit TCP_NODELAY, without which each small event would wait for an ack. */
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return negative_errno();
	return take_fd(&fd);
}

static char *describe_port(int fd)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return NULL;
	return text_format(address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static int listen_on_port(struct listener *listener, struct sbx_error *err)
{
	const struct listen_address *address = &listener->address;
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	_cleanup_(freeaddrinfop) struct addrinfo *found = NULL;

	int r = getaddrinfo(address->host, address->port, &hints, &found);
	if (r != 0)
		return error_set(err, -EINVAL, "cannot listen on '%s': %s", address->host,
				 gai_strerror(r));

	for (const struct addrinfo *at = found; at; at = at->ai_next) {
		listener->fd = bind_port(at);
		if (listener->fd >= 0 || listener->fd == -EADDRINUSE)
			break;
	}
	if (listener->fd < 0)
		return error_errno(err, listener->fd, "cannot listen on port %s of %s",
				   address->port, address->host);

	listener->name = describe_port(listener->fd);
	return listener->name ? 0 : error_oom(err);
}

int listener_open(const char *text, struct listener *out, struct sbx_error *err)
{
	*out = (struct listener){ .fd = -1 };

	int r = listen_address_parse(text, &out->address, err);
	if (r < 0)
		return r;
	return out->address.path ? listen_on_path(out, err) : listen_on_port(out, err);
}

void listener_stop(struct listener *listener)
{
	struct stat st;

	if (listener->has_file && lstat(listener->address.path, &st) == 0 &&
	    st.st_dev == listener->device && st.st_ino == listener->inode)
		unlink(listener->address.path);
	listener->has_file = false;
	closep(&listener->fd);
}

void listener_close(struct listener *listener)
{
	listener_stop(listener);
	listen_address_clear(&listener->address);
	free(TAKE_PTR(listener->name));
}
