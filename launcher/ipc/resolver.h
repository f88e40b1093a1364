/*
 * DNS as a sandbox sees it. No query is ever passed on: it is answered from the rules alone.
 *
 * The keeper answers at KEEPER_RESOLVER, and knows no name. While the sandbox has a proxy, that
 * takes the queries instead; see helpers/proxy/gateway.h.
 */
#pragma once

#include "common/buffer.h"
#include "common/endpoint.h"

/* A name has an IPv4 address or none. Returns -ENOENT for none, or another errno for a failure. */
typedef int name_lookup(void *data, const char *name, struct ip_address *ret);

enum {
	DNS_MESSAGE_LIMIT = 512,
};

/*
 * Appends the reply to @query, or returns -EBADMSG if that deserves none. @lookup gets only valid
 * host names, in lower case.
 */
int resolver_reply(const uint8_t *query, size_t size, name_lookup *lookup, void *data,
		   struct buffer *out);

/* A UDP socket at port 53 of the IPv4 @address, which two may share. Descriptor or -errno. */
int resolver_open(const char *address);

/* Receives one datagram, and replies. Fails only if receiving does. */
int resolver_serve(int socket, name_lookup *lookup, void *data);

/* Logs that no rule has @name, and returns -ENOENT. */
int resolver_refuse(int denials_fd, const char *name);
