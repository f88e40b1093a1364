/* Starting a sandbox's proxy with its ports, and sending it requests. */
#include <netinet/in.h>

#include "common/address.h"
#include "common/clock.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/ipc/proxy.h"
#include "launcher/policy/boundary.h"
#include "launcher/state/denials.h"
#include "launcher/state/description.h"
#include "launcher/state/traffic.h"

enum {
	/* The proxy of a keeper that has just ended may hold a port a moment longer. */
	RELEASE_WAIT_MS = 500,
	RELEASE_POLL_MS = 10,
	REPLY_WAIT_MS = 30000,
};

int listen_on_loopback(int socket, uint16_t *port)
{
	_cleanup_close_ int fd = socket;
	struct ip_address loopback = address_loopback(AF_INET);
	struct sockaddr_storage name;
	socklen_t size = address_to_socket(&loopback, *port, &name);
	struct sockaddr_in bound = { 0 };

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&name, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){ sizeof(bound) }) < 0)
		return negative_errno();
	*port = ntohs(bound.sin_port);
	return take_fd(&fd);
}

/* An @inward port is published: it listens on the host. Any other is forwarded to the host. */
static int add_port(struct proxy_start *start, const struct sbx_sandbox *sandbox,
		    struct port_pair pair, bool inward, struct sbx_error *err)
{
	uint16_t port = inward ? pair.host : pair.sandbox;
	uint16_t target = inward ? pair.sandbox : pair.host;

	/* Where both sides share one loopback, such a port needs no proxy. */
	if (port == target && !has_private_loopback(sandbox->spec.policy, OS_NATIVE))
		return 0;

	for (uint64_t deadline = monotonic_ms() + RELEASE_WAIT_MS;; sleep_ms(RELEASE_POLL_MS)) {
		int socket =
			inward ? open_socket(AF_INET, SOCK_STREAM)
			       : keeper_make_socket(sandbox->dir_fd, start->fds[PROXY_FD_KEEPER],
						    AF_INET, NULL);

		int r = listen_on_loopback(socket, &port);
		if (r >= 0)
			r = proxy_start_add_port(start, (struct proxy_port){ r, target, inward });
		if (r >= 0)
			return 0;
		if (r != -EADDRINUSE || monotonic_ms() >= deadline)
			return error_set(err, r,
					 "cannot listen on the %s's 127.0.0.1:%u: %s; give --%s "
					 "another port",
					 inward ? "host" : "sandbox", port, errno_text(-r),
					 inward ? "publish" : "forward");
	}
}

static int add_namespaces(struct proxy_start *start, const struct keeper_link *keeper)
{
	const int fds[] = { keeper->namespaces[KEEPER_USER_NS], keeper->namespaces[KEEPER_NET_NS] };

	for (size_t i = 0; keeper->namespaces[KEEPER_NET_NS] >= 0 && i < ARRAY_SIZE(fds); i++) {
		if (fds[i] < 0)
			continue;

		int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
		if (copy < 0)
			return negative_errno();
		start->namespaces.items[start->namespaces.count++] = copy;
	}
	return 0;
}

static int fill_start(struct proxy_start *start, const struct sbx_sandbox *sandbox,
		      const struct keeper_link *keeper, struct sbx_error *err)
{
	const struct policy *policy = sandbox->spec.policy;

	int r = start->fds[PROXY_FD_KEEPER] = keeper_connect(sandbox->dir_fd);
	if (r >= 0)
		r = start->fds[PROXY_FD_DENIALS] = denials_open(sandbox->dir_fd);
	if (r >= 0)
		r = start->fds[PROXY_FD_TRAFFIC] = traffic_open(sandbox->dir_fd);
	if (r >= 0)
		r = start->fds[PROXY_FD_REQUESTS] =
			socket_listen_at(sandbox->dir_fd, SANDBOX_PROXY_SOCKET);
	if (r >= 0)
		r = add_namespaces(start, keeper);
	if (r >= 0)
		r = strv_extend(&start->allow_hosts, strv_items(&policy->allow_hosts));
	if (r < 0)
		return error_errno(err, r, "cannot start the proxy");

	for (size_t i = 0; r >= 0 && i < policy->publish_count; i++)
		r = add_port(start, sandbox, policy->publishes[i], true, err);
	for (size_t i = 0; r >= 0 && i < policy->forward_count; i++)
		r = add_port(start, sandbox, policy->forwards[i], false, err);
	return r;
}

/* All that the proxy needs of our environment. Nothing secret goes this way. */
static int proxy_environment(struct strv *env, struct sbx_error *err)
{
	static const char *const names[] = { "LOCALDOMAIN", "RES_OPTIONS" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *value = getenv(names[i]);

		if (value && *value && strv_env_set(env, names[i], value) < 0)
			return error_oom(err);
	}
	return 0;
}

/* Starts the program, which is no child of ours and holds HELPER_LOCK_PROXY. Returns its socket. */
static int spawn_proxy(const struct sbx_sandbox *sandbox, struct sbx_error *err)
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

	_cleanup_close_ int lock = sandbox_open_locks_at(sandbox->dir_fd);
	r = lock < 0 ? lock : lock_take(lock, HELPER_LOCK_PROXY, LOCK_FLAG_SHARED);
	if (r >= 0)
		r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot start the proxy");

	_cleanup_close_ int ours = pair[0], theirs = pair[1];
	const struct spawn spawn = {
		.argv = (const char *const[]){ program, NULL },
		.envp = strv_items(&env),
		.fds = (const int[]){ theirs, -1, -1, lock },
		.fd_count = 4,
		.cwd = "/",
		.new_session = true,
	};
	r = spawn_program(&spawn, &pid, err);
	if (r < 0)
		return r;

	/* It forks and exits at once. If the fork fails, the socket hangs up. */
	spawn_wait(pid);
	return take_fd(&ours);
}

static int start_proxy(const struct sbx_sandbox *sandbox, const struct keeper_link *keeper,
		       struct sbx_error *err)
{
	_cleanup_(proxy_start_clear) struct proxy_start start = PROXY_START_INIT;
	_cleanup_(proxy_setup_clear) struct proxy_setup setup = { 0 };
	_cleanup_(message_clear) struct message reply = { 0 };
	_cleanup_sandbox_ struct sbx_sandbox *stored = NULL;

	int r = sandbox_load(sandbox->sbx, sandbox->spec.id, &stored, err);
	if (r >= 0)
		r = fill_start(&start, stored, keeper, err);
	if (r >= 0 && proxy_setup_read_upstream(&setup) < 0)
		return error_oom(err);

	_cleanup_close_ int socket = r < 0 ? r : spawn_proxy(stored, err);
	if (socket < 0)
		return socket;

	r = proxy_start_send(socket, &start, &setup);
	/* If it has hung up, it may have said why. */
	if (r < 0 && r != -EPIPE)
		return error_errno(err, r, "cannot start the proxy");

	r = message_receive(socket, &reply, err);
	return r < 0 ? error_prefix(err, r, "cannot start the proxy") : 0;
}

int proxy_open(const struct sbx_sandbox *sandbox, const struct keeper_link *keeper,
	       struct sbx_error *err)
{
	int proxy = socket_connect_at(sandbox->dir_fd, SANDBOX_PROXY_SOCKET);
	/* Whoever starts a keeper removes the socket of the last one's proxy. */
	bool has_died = proxy == -ECONNREFUSED;

	if (has_died || proxy == -ENOENT) {
		unlinkat(sandbox->dir_fd, SANDBOX_PROXY_SOCKET, 0);

		int r = start_proxy(sandbox, keeper, err);
		if (r < 0)
			return r;
		proxy = socket_connect_at(sandbox->dir_fd, SANDBOX_PROXY_SOCKET);
	}
	if (proxy < 0)
		return error_errno(err, proxy, "cannot reach the sandbox's proxy");
	if (has_died)
		report_notice(&sandbox->sbx->reporter,
			      "the sandbox's proxy had died, and was started again");
	return proxy;
}

int proxy_ask(const struct sbx_sandbox *sandbox, int proxy, const json_t *request, int fd,
	      struct message *reply, struct sbx_error *err)
{
	int r = message_send(proxy, request, &fd, fd >= 0);
	if (r < 0)
		return error_errno(err, r, "cannot reach the sandbox's proxy");
	if (!wait_readable(proxy, REPLY_WAIT_MS))
		return error_set(err, -ETIME,
				 "the sandbox's proxy does not answer; run `sbxctl stop %s`",
				 sandbox_label(&sandbox->spec));

	r = message_receive(proxy, reply, err);
	if (r < 0)
		return error_prefix(err, r, "the sandbox's proxy failed");

	const char *cause = json_string_value(json_object_get(reply->body, "no_gateway"));
	if (cause)
		report_notice(&sandbox->sbx->reporter,
			      "warning: only programs that read the proxy variables can reach the "
			      "allowed hosts: %s",
			      cause);
	return 0;
}

int proxy_set_hosts(const struct sbx_sandbox *sandbox, int proxy, const struct strv *allow_hosts,
		    struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };
	_cleanup_json_ json_t *request =
		json_pack("{s:o}", "allow_hosts", json_bytes_list(allow_hosts));

	return proxy_ask(sandbox, proxy, request, -1, &reply, err);
}
