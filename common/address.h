/* Which addresses lie inside the host's own networks. Pure functions. */
#pragma once

#include <sys/socket.h>

#include "common/endpoint.h"

/* Whether the first @bits of the 128 are the same. */
bool address_in_network(const struct ip_address *address, const struct ip_address *network,
			unsigned bits);

/* False for loopback, private, link-local and other special addresses, however they are wrapped. */
bool address_is_public(const struct ip_address *address);
bool address_is_loopback(const struct ip_address *address);

/* 127.0.0.1 or ::1 */
struct ip_address address_loopback(int family);

socklen_t address_to_socket(const struct ip_address *address, uint16_t port,
			    struct sockaddr_storage *out);
/* False for a family other than IPv4 and IPv6. */
bool address_from_socket(const struct sockaddr *name, struct ip_address *ret);
