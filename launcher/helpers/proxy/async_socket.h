/*
 * A non-blocking socket, plain or TLS. A call that would block returns -EAGAIN, after arranging
 * for the socket's callback to run when the call is worth repeating.
 */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>
#include <stdbool.h>

#include "common/endpoint.h"

/* Starts zeroed, which is closed. */
struct async_socket {
	bool is_open;
	int fd;
	SSL *tls;
	struct event *readable, *writable;
};

/* The callback is that of @like. Takes @fd, even on failure; a negative one is the error. */
int async_socket_open(struct async_socket *sock, int fd, const struct event *like);
void async_socket_close(struct async_socket *sock);
/* Closes with a TCP reset, so that the peer does not take partial data for complete. */
void async_socket_reset(struct async_socket *sock);

/* Starts connecting; async_socket_connected() tells how that went. */
int async_socket_connect(struct async_socket *sock, const struct ip_address *address,
			 uint16_t port);
int async_socket_connected(struct async_socket *sock);

/* 0 at the end. */
ssize_t async_socket_read(struct async_socket *sock, void *data, size_t size);
ssize_t async_socket_write(struct async_socket *sock, const void *data, size_t size);
/* The same, into and out of a kernel pipe. Not for TLS. */
ssize_t async_socket_read_to_pipe(struct async_socket *sock, int pipe, size_t size);
ssize_t async_socket_write_from_pipe(struct async_socket *sock, int pipe, size_t size);
/* Tells the peer that nothing more will be written. */
void async_socket_end_writing(struct async_socket *sock);

/* Trusts the system's certificate authorities, or SSL_CERT_FILE's. NULL on failure. */
SSL_CTX *tls_context_new(void);
/* Starts TLS. Call it until it stops returning -EAGAIN; the peer must prove to be @host. */
int async_socket_handshake(struct async_socket *sock, SSL_CTX *context, const struct endpoint *host,
			   struct sbx_error *err);
