/*
 * The gateway: how a program that ignores the proxy variables reaches an allowed host.
 *
 * The proxy makes an empty network namespace, joins it to the sandbox's by a veth pair, and gives
 * it a block of addresses. It answers the sandbox's DNS in place of the keeper, with one address of
 * the block for each allowed name, and listens there at each allowed port. The address that a
 * connection was made to tells its name, and from then on it is a tunnel like any that CONNECT asks
 * for. All of that also reaches a command that started before the proxy did.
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
	GATEWAY_FIRST_NAME = 1, /* an offset in the block */
};

/* Starts as GATEWAY_INIT, which is closed. */
struct gateway {
	uint32_t block;	   /* its first IPv4 address, in host order */
	int child;	   /* a socket to the process that stays in the namespace */
	int resolver;	   /* a UDP socket */
	int attempts;	   /* a raw socket that gets a copy of each TCP SYN */
	struct strv names; /* in the order of their addresses */
};

/* clang-format off */
#define GATEWAY_INIT { .child = -1, .resolver = -1, .attempts = -1 }
/* clang-format on */

static inline struct ip_address gateway_address(const struct gateway *gateway, uint32_t offset)
{
	uint32_t address = htonl(gateway->block + offset);

	return ip_address_from_v4(&address);
}

/* The platform's part. */

/*
 * Fills @out, which may have its resolver even after a failure. @namespaces lead into the sandbox's
 * network. The process must have one thread, and not be confined yet.
 */
int gateway_open(const struct frame_fds *namespaces, struct gateway *out, struct sbx_error *err);

/* Returns a socket that listens at @port of the whole block. */
int gateway_listen(struct gateway *gateway, uint16_t port, struct sbx_error *err);
