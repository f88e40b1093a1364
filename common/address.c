/* The table of address ranges, and addresses as the socket calls want them. */
#include "common/address.h"

#include <netinet/in.h>
#include <string.h>

enum {
	V4_OFFSET = 12,
};

enum range_kind {
	RANGE_INTERNAL,
	RANGE_PUBLIC,
	RANGE_WRAPS_V4, /* public if the IPv4 address after the prefix is */
};

/* clang-format off */
#define V4(a, b, c, d, bits) { { [10] = 0xff, 0xff, a, b, c, d } }, 96 + (bits)

/* The first that matches decides. The documentation ranges are public: nothing real answers there. */
static const struct {
	struct ip_address network;
	unsigned bits;
	enum range_kind kind;
} ranges[] = {
	{ V4(0, 0, 0, 0, 8), RANGE_INTERNAL },		/* reaches this host */
	{ V4(10, 0, 0, 0, 8), RANGE_INTERNAL },
	{ V4(100, 64, 0, 0, 10), RANGE_INTERNAL },	/* carrier NAT, and mesh VPNs */
	{ V4(127, 0, 0, 0, 8), RANGE_INTERNAL },
	{ V4(168, 63, 129, 16, 32), RANGE_INTERNAL },	/* Azure's host agent */
	{ V4(169, 254, 0, 0, 16), RANGE_INTERNAL },	/* link-local, and cloud metadata */
	{ V4(172, 16, 0, 0, 12), RANGE_INTERNAL },
	{ V4(192, 0, 0, 0, 24), RANGE_INTERNAL },	/* protocol assignments */
	{ V4(192, 168, 0, 0, 16), RANGE_INTERNAL },
	{ V4(198, 18, 0, 0, 15), RANGE_INTERNAL },	/* benchmarking */
	{ V4(224, 0, 0, 0, 3), RANGE_INTERNAL },	/* multicast, reserved, broadcast */
	{ V4(0, 0, 0, 0, 0), RANGE_PUBLIC },
	{ { { 0x00, 0x64, 0xff, 0x9b } }, 96, RANGE_WRAPS_V4 },	/* NAT64 */
	{ { { 0x20, 0x02 } }, 16, RANGE_WRAPS_V4 },		/* 6to4 */
	{ { { 0x20, 0x01 } }, 23, RANGE_INTERNAL },		/* Teredo and other assignments */
	{ { { 0x20 } }, 3, RANGE_PUBLIC },			/* global unicast */
};
/* clang-format on */

bool address_in_network(const struct ip_address *address, const struct ip_address *network,
			unsigned bits)
{
	unsigned whole = bits / 8, rest = bits % 8;

	return memcmp(address->bytes, network->bytes, whole) == 0 &&
	       (rest == 0 || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - rest) == 0);
}

bool address_is_public(const struct ip_address *address)
{
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		if (!address_in_network(address, &ranges[i].network, ranges[i].bits))
			continue;
		if (ranges[i].kind != RANGE_WRAPS_V4)
			return ranges[i].kind == RANGE_PUBLIC;

		struct ip_address inner = ip_address_from_v4(address->bytes + ranges[i].bits / 8);
		return address_is_public(&inner);
	}
	return false;
}

struct ip_address address_loopback(int family)
{
	return family == AF_INET ? ip_address_from_v4((const uint8_t[]){ 127, 0, 0, 1 })
				 : (struct ip_address){ { [15] = 1 } };
}

bool address_is_loopback(const struct ip_address *address)
{
	struct ip_address v4 = address_loopback(AF_INET), v6 = address_loopback(AF_INET6);

	return address_in_network(address, &v4, 96 + 8) || address_in_network(address, &v6, 128);
}

socklen_t address_to_socket(const struct ip_address *address, uint16_t port,
			    struct sockaddr_storage *out)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(port) };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };

	if (ip_address_is_v4(address)) {
		memcpy(&v4.sin_addr, address->bytes + V4_OFFSET, sizeof(v4.sin_addr));
		memcpy(out, &v4, sizeof(v4));
		return sizeof(v4);
	}
	memcpy(&v6.sin6_addr, address->bytes, sizeof(v6.sin6_addr));
	memcpy(out, &v6, sizeof(v6));
	return sizeof(v6);
}

bool address_from_socket(const struct sockaddr *name, struct ip_address *ret)
{
	if (name->sa_family == AF_INET)
		*ret = ip_address_from_v4(&((const struct sockaddr_in *)name)->sin_addr);
	else if (name->sa_family == AF_INET6)
		memcpy(ret->bytes, &((const struct sockaddr_in6 *)name)->sin6_addr,
		       sizeof(ret->bytes));
	else
		return false;
	return true;
}
