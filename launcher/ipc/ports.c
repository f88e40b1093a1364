/* Starting the proxy that carries a sandbox's --publish and --forward ports. */
#include <sys/socket.h>

#include "common/clock.h"
#include "common/platform.h"
#include "launcher/ipc/keeper.h"
#include "launcher/ipc/net.h"
#include "launcher/ipc/proxy.h"
#include "launcher/policy/boundary.h"

enum {
	/* The proxy of a keeper that has just ended may hold a port a moment longer. */
	RELEASE_WAIT_MS = 500,
	RELEASE_POLL_MS = 10,
};

struct carried_ports {
	int keeper;
	bool shared_loopback;
	json_t *entries;
	int *listeners;
	size_t count;
};

static void carried_ports_clear(struct carried_ports *ports)
{
	for (size_t i = 0; i < ports->count; i++)
		closep(&ports->listeners[i]);
	free(ports->listeners);
	json_decref(ports->entries);
	closep(&ports->keeper);
}

static int open_listener(int keeper, bool on_host, uint16_t port, struct sbx_error *err)
{
	for (uint64_t deadline = monotonic_ms() + RELEASE_WAIT_MS;; sleep_ms(RELEASE_POLL_MS)) {
		_cleanup_close_ int listener = on_host ? open_socket(AF_INET, SOCK_STREAM)
						       : keeper_make_socket(keeper, AF_INET, NULL);

		int r = listener < 0 ? listener : listen_on_loopback(listener, &port);
		if (r >= 0)
			return take_fd(&listener);
		if (r != -EADDRINUSE || monotonic_ms() >= deadline)
			return error_set(err, r,
					 "cannot listen on the %s's 127.0.0.1:%u: %s; give --%s "
					 "another port",
					 on_host ? "host" : "sandbox", port, errno_text(-r),
					 on_host ? "publish" : "forward");
	}
}

static int add_port(struct carried_ports *ports, struct port_pair pair, bool inward,
		    struct sbx_error *err)
{
	/* Where both sides have one loopback, such a port is already there. */
	if (ports->shared_loopback && pair.host == pair.sandbox)
		return 0;

	_cleanup_close_ int listener =
		open_listener(ports->keeper, inward, inward ? pair.host : pair.sandbox, err);
	if (listener < 0)
		return listener;
	if (array_grow(&ports->listeners, ports->count, sizeof(int)) < 0 ||
	    json_array_append_new(ports->entries,
				  json_pack("{s:i,s:b}", "port", inward ? pair.sandbox : pair.host,
					    "inward", inward)) < 0)
		return error_oom(err);
	ports->listeners[ports->count++] = take_fd(&listener);
	return 0;
}

int ports_start(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	const struct policy *policy = sandbox->spec.policy;
	int r = 0;

	if (policy->publish_count == 0 && policy->forward_count == 0)
		return 0;

	_cleanup_(carried_ports_clear) struct carried_ports ports = {
		.keeper = keeper_connect(sandbox->dir_fd),
		.shared_loopback = !has_private_loopback(policy, OS_NATIVE),
		.entries = json_array(),
	};
	if (ports.keeper < 0)
		return error_errno(err, ports.keeper, "cannot reach the keeper of %s",
				   sandbox->spec.id);

	for (size_t i = 0; r >= 0 && i < policy->publish_count; i++)
		r = add_port(&ports, policy->publishes[i], true, err);
	for (size_t i = 0; r >= 0 && i < policy->forward_count; i++)
		r = add_port(&ports, policy->forwards[i], false, err);
	if (r < 0 || ports.count == 0)
		return r;

	_cleanup_json_ json_t *orders = json_pack("{s:O}", "ports", ports.entries);
	_cleanup_close_ int socket =
		proxy_launch(orders, ports.keeper, ports.listeners, ports.count, err);
	return socket < 0 ? socket : 0;
}
