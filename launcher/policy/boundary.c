/* The one table of provider, platform and egress list. Nothing else may call a boundary hard. */
#include "launcher/policy/boundary.h"

#include "common/platform.h"
#include "launcher/policy/engine.h"

/* A provider without a row, or a row without a cell, does not compile. */
#pragma GCC diagnostic error "-Wswitch-enum"
#pragma GCC diagnostic error "-Wmissing-field-initializers"

struct by_egress {
	struct boundary closed;	 /* with no egress list */
	struct boundary proxied; /* with one */
};

struct by_os {
	struct by_egress on_linux, on_macos, on_windows;
};

/* clang-format off */
#define EITHER_WAY(kind, reason) { { kind, reason }, { kind, reason } }

static const struct by_os process_row = {
	{ { BOUNDARY_HARD, "its network namespace has only a loopback" },
	  { BOUNDARY_HARD, "the proxy is the only way out of its network namespace" } },
	{ { BOUNDARY_HARD, "Seatbelt denies every outbound connection" },
	  { BOUNDARY_HARD, "Seatbelt denies every outbound connection but to the proxy" } },
	EITHER_WAY(BOUNDARY_REFUSED, "the process provider does not run on Windows; use WSL2"),
};

static const struct by_os container_row = {
	{ { BOUNDARY_HARD, "the container's network namespace has only a loopback" },
	  { BOUNDARY_HARD, "the container joins a network namespace whose only way out is the "
			   "proxy" } },
	EITHER_WAY(BOUNDARY_REFUSED, "the container provider runs only on Linux; use --provider "
				     "process"),
	EITHER_WAY(BOUNDARY_REFUSED, "the container provider runs only on Linux; use --provider "
				     "process, under WSL2"),
};

static const struct by_os none_row = {
	EITHER_WAY(BOUNDARY_SOFT, "--provider none isolates nothing"),
	EITHER_WAY(BOUNDARY_SOFT, "--provider none isolates nothing"),
	EITHER_WAY(BOUNDARY_SOFT, "--provider none isolates nothing"),
};
/* clang-format on */

static const struct by_os *row_of(enum provider_kind provider)
{
	switch (provider) {
	case PROVIDER_PROCESS:
		return &process_row;
	case PROVIDER_CONTAINER:
		return &container_row;
	case PROVIDER_NONE:
		break;
	}
	return &none_row;
}

static const struct by_egress *cell_of(const struct by_os *row, enum host_os os)
{
	switch (os) {
	case OS_LINUX:
		return &row->on_linux;
	case OS_MACOS:
		return &row->on_macos;
	case OS_WINDOWS:
		break;
	}
	return &row->on_windows;
}

struct boundary boundary_of(const struct policy *policy, enum host_os os)
{
	const struct by_egress *cell = cell_of(row_of(policy->provider), os);
	bool proxied = policy->allow_hosts.count > 0 || policy->secrets.count > 0;
	struct boundary boundary = proxied ? cell->proxied : cell->closed;

	if (boundary.kind == BOUNDARY_HARD && policy->provider == PROVIDER_CONTAINER &&
	    policy->net != NET_HOST &&
	    (proxied || policy->publish_count > 0 || policy->forward_count > 0) &&
	    !container_joins_network(policy))
		return (struct boundary){ BOUNDARY_REFUSED,
					  "only podman as root can put a container behind the "
					  "proxy; use --provider process" };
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

bool provider_disguises_root(const struct policy *policy)
{
	return policy->nested && policy->provider == PROVIDER_PROCESS && geteuid() == 0;
}
