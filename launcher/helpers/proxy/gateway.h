/*
 * The gateway: how a program that ignores the proxy variables reaches an allowed host.
 *
 * A command's proxy makes an empty network namespace, joins it to the sandbox's by a veth pair, and
 * gives it a block of addresses. There it answers DNS, with one address of the block for each
 * allowed name, and listens at each allowed port. The address that a connection was made to tells
 * its name, and from then on it is a tunnel like any that CONNECT asks for.
 *
 * That namespace has no other device, so the proxy is still the only way out. The listeners are not
 * on the sandbox's loopback, because there they would take their ports from the sandbox's servers.
 * The kernel removes it all when the proxy ends.
 */
#pragma once

#include <arpa/inet.h>

#include "launcher/helpers/proxy/router.h"

enum {
	GATEWAY_BLOCK_BITS = 12,
	GATEWAY_BLOCK_SIZE = 1 << GATEWAY_BLOCK_BITS,
	/* Offsets in a block. */
	GATEWAY_RESOLVER = 1,
	GATEWAY_FIRST_NAME = 2,
};

/* Starts as GATEWAY_INIT, which is closed. */
struct gateway {
	uint32_t block;	   /* its first IPv4 address, in host order */
	int resolver;	   /* a UDP socket */
	int attempts;	   /* a raw socket that gets a copy of each TCP SYN */
	struct strv names; /* in the order of their addresses */
};

/* clang-format off */
#define GATEWAY_INIT { .resolver = -1, .attempts = -1 }
/* clang-format on */

static inline struct ip_address gateway_address(const struct gateway *gateway, uint32_t offset)
{
	uint32_t address = htonl(gateway->block + offset);

	return ip_address_from_v4(&address);
}

/*
 * The platform's part. Fills @out, and adds a listener to @setup for each of the @count @ports.
 * The process must have one thread, and not be confined yet.
 */
int gateway_open(struct proxy_setup *setup, const uint16_t *ports, size_t count,
		 struct gateway *out, struct sbx_error *err);
