/* The launcher's end of what orders.h describes. */
#include "launcher/ipc/proxy.h"

#include <netinet/in.h>

#include "common/address.h"
#include "common/message.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/host/path.h"

/* All that the proxy needs of our environment. Nothing secret goes this way. */
static int proxy_environment(struct strv *env, struct sbx_error *err)
{
	static const struct {
		const char *name;
		bool is_path;
	} variables[] = {
		{ "SSL_CERT_FILE", true },
		{ "SSL_CERT_DIR", true },
		{ "LOCALDOMAIN", false },
		{ "RES_OPTIONS", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *value = getenv(variables[i].name);
		_cleanup_free_ char *absolute = NULL;

		if (!value || !*value)
			continue;
		int r = variables[i].is_path ? host_path_absolute(value, &absolute, err) : 0;
		if (r < 0)
			return r;
		if (strv_env_set(env, variables[i].name, absolute ? absolute : value) < 0)
			return error_oom(err);
	}
	return 0;
}

static int spawn_proxy(struct sbx_error *err)
{
	_cleanup_strv_ struct strv env = { 0 };
	_cleanup_free_ char *program = NULL;
	int pair[2];
	pid_t pid;

	int r = find_helper("sbx-proxy", &program, err);
	if (r >= 0)
		r = proxy_environment(&env, err);
	if (r < 0)
		return r;
	r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot start the proxy");

	_cleanup_close_ int ours = pair[0], theirs = pair[1];
	const struct spawn spawn = {
		.argv = (const char *const[]){ program, NULL },
		.envp = strv_items(&env),
		.fds = &theirs,
		.fd_count = 1,
		.cwd = "/",
		.new_session = true,
	};
	r = spawn_program(&spawn, &pid, err);
	if (r < 0)
		return r;

	/* It forks and exits at once. If that fails, the socket tells. */
	spawn_wait(pid);
	return take_fd(&ours);
}

int proxy_launch(const json_t *orders, int fd, const int *listeners, size_t listener_count,
		 struct sbx_error *err)
{
	_cleanup_(message_clear) struct message answer = { 0 };

	if (!orders)
		return error_oom(err);

	_cleanup_close_ int socket = spawn_proxy(err);
	if (socket < 0)
		return socket;

	int r = message_send(socket, orders, &fd, 1);
	for (size_t i = 0; r >= 0 && i < listener_count; i++)
		r = frame_send(socket, "", 1, &listeners[i], 1);
	/* If it has hung up, it may have said why. */
	if (r < 0 && r != -EPIPE)
		return error_errno(err, r, "cannot start the proxy");

	r = message_receive(socket, &answer, err);
	return r < 0 ? error_prefix(err, r, "cannot start the proxy") : take_fd(&socket);
}

int listen_on_loopback(int socket, uint16_t *port)
{
	struct ip_address loopback = address_loopback(AF_INET);
	struct sockaddr_storage name;
	socklen_t size = address_to_socket(&loopback, *port, &name);
	struct sockaddr_in bound = { 0 };
	socklen_t bound_size = sizeof(bound);

	if (setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(socket, (struct sockaddr *)&name, size) < 0 || listen(socket, SOMAXCONN) < 0 ||
	    getsockname(socket, (struct sockaddr *)&bound, &bound_size) < 0)
		return negative_errno();
	*port = ntohs(bound.sin_port);
	return 0;
}
