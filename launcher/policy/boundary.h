/* Which providers run where, and whether a program can get round their network rules. */
#pragma once

#include "launcher/policy/policy.h"

enum boundary_kind {
	BOUNDARY_REFUSED,
	BOUNDARY_SOFT,
	BOUNDARY_HARD, /* a program that ignores the proxy variables can open no direct socket */
};

struct boundary {
	enum boundary_kind kind;
	const char *reason;
};

struct boundary boundary_of(const struct policy *policy, enum host_os os);

enum provider_kind provider_default(enum host_os os);

/* If not, the sandbox's 127.0.0.1 is the host's. */
bool has_private_loopback(const struct policy *policy, enum host_os os);

enum {
	/* Under --nested, root appears as this user and group: tools refuse to nest as root. */
	NESTED_ROOT_ID = 1000,
};

/* Whether the caller is root, and so appears as NESTED_ROOT_ID. */
bool provider_remaps_root(const struct policy *policy);
