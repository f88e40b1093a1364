/*
 * One end of a connection, plain or TLS. Nothing blocks: a call that cannot go on returns -EAGAIN,
 * and has by then arranged for the channel's callback to run when it is worth trying again.
 */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>
#include <stdbool.h>

#include "common/endpoint.h"

/* Whom to wake. */
struct waker {
	struct event_base *base;
	event_callback_fn callback;
	void *userdata;
};

/* A zeroed one is closed. */
struct channel {
	bool is_open;
	int fd;
	SSL *tls;
	struct event *readable, *writable;
};

/* Takes @fd, even on failure. A negative one is passed on as the error. */
int channel_open(struct channel *channel, int fd, const struct waker *waker);
void channel_close(struct channel *channel);
/* Closes so that the peer sees a failure, and cannot take what it got for the whole. */
void channel_reset(struct channel *channel);

/* Starts connecting; channel_connected() tells how that went. */
int channel_connect(struct channel *channel, const struct ip_address *address, uint16_t port);
int channel_connected(struct channel *channel);

/* 0 at the end. */
ssize_t channel_read(struct channel *channel, void *data, size_t size);
ssize_t channel_write(struct channel *channel, const void *data, size_t size);
/* The same, into and out of a kernel pipe. Not for TLS. */
ssize_t channel_read_to_pipe(struct channel *channel, int pipe, size_t size);
ssize_t channel_write_from_pipe(struct channel *channel, int pipe, size_t size);
/* Tells the peer that nothing more will be written. */
void channel_finish(struct channel *channel);

/* For clients of the system's certificate authorities, or SSL_CERT_FILE's. NULL on failure. */
SSL_CTX *tls_context_new(void);
/* Turns to TLS. Call it until it stops returning -EAGAIN; the peer must prove to be @host. */
int channel_handshake(struct channel *channel, SSL_CTX *context, const struct endpoint *host,
		      struct sbx_error *err);
