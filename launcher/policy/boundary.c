/* The network boundary of each provider on each system. Nothing else may call a boundary hard. */
#include "launcher/policy/boundary.h"

#include "launcher/policy/engine.h"

/* A provider or a system that is left out does not compile. */
#pragma GCC diagnostic error "-Wswitch-enum"

static struct boundary hard(const char *reason)
{
	return (struct boundary){ BOUNDARY_HARD, reason };
}

static struct boundary refused(const char *reason)
{
	return (struct boundary){ BOUNDARY_REFUSED, reason };
}

static struct boundary process_boundary(enum host_os os, bool proxied)
{
	switch (os) {
	case OS_LINUX:
		return hard(proxied ? "the proxy is the only way out of its network namespace"
				    : "its network namespace has only a loopback");
	case OS_MACOS:
		return hard(proxied ? "Seatbelt lets the command itself connect only to the proxy"
				    : "Seatbelt denies every outbound connection");
	case OS_WINDOWS:
		break;
	}
	return refused("the process provider does not run on Windows; use WSL2");
}

static struct boundary container_boundary(const struct policy *policy, enum host_os os,
					  bool proxied)
{
	switch (os) {
	case OS_LINUX:
		break;
	case OS_MACOS:
		return refused("the container provider runs only on Linux; use --provider process");
	case OS_WINDOWS:
		return refused("the container provider runs only on Linux; use --provider process, "
			       "under WSL2");
	}
	if (policy->net != NET_HOST &&
	    (proxied || policy->publish_count > 0 || policy->forward_count > 0) &&
	    !container_joins_network(policy))
		return refused("only podman as root can put a container behind the proxy; use "
			       "--provider process");
	return hard(
		proxied ? "the container joins a network namespace whose only way out is the proxy"
			: "the container's network namespace has only a loopback");
}

struct boundary boundary_of(const struct policy *policy, enum host_os os)
{
	bool proxied = policy->allow_hosts.count > 0 || policy->secrets.count > 0;
	struct boundary boundary = { BOUNDARY_SOFT, "--provider none isolates nothing" };

	switch (policy->provider) {
	case PROVIDER_PROCESS:
		boundary = process_boundary(os, proxied);
		break;
	case PROVIDER_CONTAINER:
		boundary = container_boundary(policy, os, proxied);
		break;
	case PROVIDER_NONE:
		break;
	}
	if (boundary.kind == BOUNDARY_HARD && policy->net == NET_HOST)
		return (struct boundary){ BOUNDARY_SOFT, "--net host shares the host's network" };
	return boundary;
}

enum provider_kind provider_default(enum host_os os)
{
	return os == OS_WINDOWS ? PROVIDER_NONE : PROVIDER_PROCESS;
}

bool has_private_loopback(const struct policy *policy, enum host_os os)
{
	return os == OS_LINUX && policy->provider != PROVIDER_NONE && policy->net == NET_NONE;
}

bool provider_remaps_root(const struct policy *policy)
{
	return policy->nested && policy->provider == PROVIDER_PROCESS && geteuid() == 0;
}
