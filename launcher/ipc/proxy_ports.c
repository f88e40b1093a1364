/* Starting the proxy that carries a sandbox's --publish and --forward ports. */
#include <sys/socket.h>

#include "common/clock.h"
#include "common/platform.h"
#include "launcher/ipc/keeper.h"
#include "launcher/ipc/proxy.h"
#include "launcher/ipc/proxy_protocol.h"
#include "launcher/policy/boundary.h"

enum {
	/* The proxy of a keeper that has just ended may hold a port a moment longer. */
	RELEASE_WAIT_MS = 500,
	RELEASE_POLL_MS = 10,
};

/* An @inward port is published: it listens on the host. Any other is forwarded to the host. */
static int add_port(struct proxy_setup *setup, const struct policy *policy, struct port_pair pair,
		    bool inward, struct sbx_error *err)
{
	uint16_t port = inward ? pair.host : pair.sandbox;

	/* Where both sides share one loopback, such a port needs no proxy. */
	if (pair.host == pair.sandbox && !has_private_loopback(policy, OS_NATIVE))
		return 0;

	for (uint64_t deadline = monotonic_ms() + RELEASE_WAIT_MS;; sleep_ms(RELEASE_POLL_MS)) {
		const struct proxy_listener listener = {
			.fd = inward ? open_socket(AF_INET, SOCK_STREAM)
				     : keeper_make_socket(setup->fd, AF_INET, NULL),
			.target_port = inward ? pair.sandbox : pair.host,
			.inward = inward,
		};

		int r = proxy_setup_listen(setup, listener, &port);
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

int ports_start(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	const struct policy *policy = sandbox->spec.policy;
	int r = 0;

	if (policy->publish_count == 0 && policy->forward_count == 0)
		return 0;

	_cleanup_(proxy_setup_clear) struct proxy_setup setup = {
		.fd = keeper_connect(sandbox->dir_fd),
	};
	if (setup.fd < 0)
		return error_errno(err, setup.fd, "cannot reach the keeper of %s",
				   sandbox->spec.id);

	for (size_t i = 0; r >= 0 && i < policy->publish_count; i++)
		r = add_port(&setup, policy, policy->publishes[i], true, err);
	for (size_t i = 0; r >= 0 && i < policy->forward_count; i++)
		r = add_port(&setup, policy, policy->forwards[i], false, err);
	if (r < 0 || setup.listener_count == 0)
		return r;

	_cleanup_close_ int socket = proxy_start(&setup, err);
	return socket < 0 ? socket : 0;
}
