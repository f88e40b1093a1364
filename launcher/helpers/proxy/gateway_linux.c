/*
 * Making the gateway's namespace and its sockets. A child does it, since there is no way back out.
 * It stays there, confined, to listen at the ports that are allowed later.
 */
#include <linux/capability.h>
#include <linux/filter.h>
#include <sched.h>
#include <sys/syscall.h>

#include "common/file.h"
#include "common/message.h"
#include "common/platform.h"
#include "launcher/helpers/proxy/proxy.h"
#include "launcher/helpers/proxy/veth_linux.h"
#include "launcher/ipc/resolver.h"
#include "launcher/plan/provider/network.h"

/* Of two sockets at one address, the kernel prefers the one that is also bound to the device. */
static int open_resolver(void)
{
	_cleanup_close_ int fd = resolver_open(KEEPER_RESOLVER);

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof("lo")) < 0)
		return negative_errno();
	return take_fd(&fd);
}

static int open_attempts(void)
{
	enum {
		TCP_FLAGS = 13,
		SYN = 0x02,
		ACK = 0x10
	};
	struct sock_filter only_syn[] = {
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0), /* the size of the IP header */
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, TCP_FLAGS),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, SYN | ACK),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYN, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { ARRAY_SIZE(only_syn), only_syn };

	_cleanup_close_ int fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_TCP);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0)
		return negative_errno();
	return take_fd(&fd);
}

static int open_listener(uint16_t port)
{
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(port) };

	_cleanup_close_ int fd = open_socket(AF_INET, SOCK_STREAM);
	if (fd < 0)
		return fd;
	if (bind(fd, (const struct sockaddr *)&any, sizeof(any)) < 0 || listen(fd, SOMAXCONN) < 0)
		return negative_errno();
	return take_fd(&fd);
}

/* Takes @fd, or the error that came in its place. */
static int send_socket(uint32_t block, int fd, struct sbx_error *err)
{
	_cleanup_close_ int owned = fd;
	_cleanup_json_ json_t *body = json_pack("{s:I}", "block", (json_int_t)block);

	int r = fd < 0 ? fd : message_send(STDIN_FILENO, body, &owned, 1);
	return r < 0 ? error_errno(err, r, "cannot open a socket") : 0;
}

static int receive_socket(struct gateway *gateway, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message message = { 0 };

	int r = message_receive(gateway->child, &message, err);
	if (r < 0)
		return r;
	if (message.fds.count != 1)
		return error_errno(err, -EMFILE, "cannot receive a socket");
	gateway->block = (uint32_t)json_integer_value(json_object_get(message.body, "block"));
	return take_fd(&message.fds.items[0]);
}

/* Sends the resolver's socket, and then the one for attempts. */
static int set_up_child(const struct frame_fds *namespaces, uint32_t *ret_block,
			struct sbx_error *err)
{
	for (size_t i = 0; i < namespaces->count; i++)
		if (setns(namespaces->items[i], 0) < 0)
			return error_errno(err, negative_errno(), "cannot join the sandbox");
	/* The proxy's lock and its listeners must end with the proxy. */
	if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) < 0)
		return error_errno(err, negative_errno(), "cannot close descriptors");

	int r = send_socket(0, open_resolver(), err);
	if (r >= 0)
		r = veth_enter_new_network(ret_block, err);
	if (r < 0)
		return r;

	_cleanup_close_ int attempts = open_attempts();
	r = proxy_confine(1 << CAP_NET_BIND_SERVICE, err);
	return r < 0 ? r : send_socket(*ret_block, take_fd(&attempts), err);
}

/* Its descriptor 0 leads to the parent, which sends a port for each listener that it wants. */
static void run_child(const struct frame_fds *namespaces)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;
	uint32_t block = 0;
	uint16_t port;

	if (set_up_child(namespaces, &block, &error) < 0) {
		message_send_error(STDIN_FILENO, &error);
		return;
	}
	while (read_full(STDIN_FILENO, &port, sizeof(port)) == sizeof(port)) {
		if (send_socket(block, open_listener(port), &error) < 0)
			message_send_error(STDIN_FILENO, &error);
		sbx_error_clear(&error);
	}
}

int gateway_open(const struct frame_fds *namespaces, struct gateway *out, struct sbx_error *err)
{
	int pair[2];

	int r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot open a socket");

	_cleanup_close_ int theirs = pair[1];
	out->child = pair[0];

	pid_t pid = fork();
	if (pid < 0)
		return error_errno(err, negative_errno(), "cannot fork");
	if (pid == 0) {
		if (dup2(theirs, STDIN_FILENO) >= 0)
			run_child(namespaces);
		_exit(EXIT_SUCCESS);
	}

	closep(&theirs);
	r = out->resolver = receive_socket(out, err);
	if (r >= 0)
		r = out->attempts = receive_socket(out, err);
	return r < 0 ? r : 0;
}

int gateway_listen(struct gateway *gateway, uint16_t port, struct sbx_error *err)
{
	int r = write_all(gateway->child, &port, sizeof(port));

	return r < 0 ? error_errno(err, r, "cannot listen at port %u", port)
		     : receive_socket(gateway, err);
}
