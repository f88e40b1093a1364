/* Making the gateway's namespace and its sockets. A child does it: there is no way back out. */
#include <linux/filter.h>
#include <sched.h>

#include "common/message.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/helpers/proxy/gateway.h"
#include "launcher/helpers/proxy/veth_linux.h"
#include "launcher/ipc/resolver.h"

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
static int send_socket(int parent, const struct gateway *gateway, int fd)
{
	_cleanup_close_ int owned = fd;
	_cleanup_json_ json_t *body = json_pack("{s:I}", "block", (json_int_t)gateway->block);

	return fd < 0 ? fd : message_send(parent, body, &owned, 1);
}

static int receive_socket(int child, struct gateway *gateway, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message message = { 0 };

	int r = message_receive(child, &message, err);
	if (r < 0)
		return r;
	if (message.fds.count != 1)
		return error_errno(err, -EMFILE, "cannot receive a socket");
	gateway->block = (uint32_t)json_integer_value(json_object_get(message.body, "block"));
	return take_fd(&message.fds.items[0]);
}

/* Sends the resolver's socket, the one for attempts, and then each listener. */
static int run_child(int parent, const struct frame_fds *namespaces, const uint16_t *ports,
		     size_t count, struct sbx_error *err)
{
	struct gateway gateway = GATEWAY_INIT;

	for (size_t i = 0; i < namespaces->count; i++)
		if (setns(namespaces->items[i], 0) < 0)
			return error_errno(err, negative_errno(), "cannot join the sandbox");

	int r = veth_enter_new_network(&gateway.block, err);
	if (r < 0)
		return r;

	const struct ip_address resolver = gateway_address(&gateway, GATEWAY_RESOLVER);
	r = send_socket(parent, &gateway, resolver_open(&resolver));
	if (r >= 0)
		r = send_socket(parent, &gateway, open_attempts());
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = send_socket(parent, &gateway, open_listener(ports[i]));
	return r < 0 ? error_errno(err, r, "cannot open a socket") : 0;
}

static int receive_sockets(int child, struct proxy_setup *setup, const uint16_t *ports,
			   size_t count, struct gateway *out, struct sbx_error *err)
{
	int r = out->resolver = receive_socket(child, out, err);
	if (r >= 0)
		r = out->attempts = receive_socket(child, out, err);

	for (size_t i = 0; r >= 0 && i < count; i++) {
		r = receive_socket(child, out, err);
		if (r >= 0 && proxy_setup_add(setup, (struct proxy_listener){
							     r, .gateway_port = ports[i] }) < 0)
			return error_oom(err);
	}
	return r < 0 ? r : 0;
}

int gateway_open(struct proxy_setup *setup, const uint16_t *ports, size_t count,
		 struct gateway *out, struct sbx_error *err)
{
	int pair[2];

	int r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot open a socket");

	_cleanup_close_ int ours = pair[0], theirs = pair[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_errno(err, negative_errno(), "cannot fork");
	if (pid == 0) {
		closep(&ours);
		if (run_child(theirs, &setup->namespaces, ports, count, err) < 0)
			message_send_error(theirs, err);
		_exit(EXIT_SUCCESS);
	}

	closep(&theirs);
	r = receive_sockets(ours, setup, ports, count, out, err);
	closep(&ours);
	spawn_wait(pid);
	return r;
}
