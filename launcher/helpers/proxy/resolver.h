/* Asking the system's resolver, as any program on the host would, without blocking. */
#pragma once

#include "common/endpoint.h"

enum {
	RESOLVER_ADDRESS_LIMIT = 16,
};

struct resolver_answer {
	int error; /* for gai_strerror(), if there is no address */
	size_t count;
	struct ip_address addresses[RESOLVER_ADDRESS_LIMIT];
};

/* Returns a descriptor from which one answer can be read, whole. Closing it drops the question. */
int resolver_ask(const char *name);
