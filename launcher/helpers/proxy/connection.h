/*
 * One accepted connection, as a state machine. Whenever a socket or a timer that it waits for is
 * ready, its current step runs again and does all that it can without blocking.
 */
#pragma once

#include <sys/queue.h>

#include "launcher/helpers/proxy/copier.h"
#include "launcher/helpers/proxy/router.h"

enum {
	RESOLVER_ADDRESS_LIMIT = 16,
};

struct proxy_connection;

/* 1 to be run again, -EAGAIN to wait, 0 to close both ends, or another errno to reset them. */
typedef int step_fn(struct proxy_connection *conn);
/* 1 to go on to the next stage, -EAGAIN to wait, 0 once connected, or a failure. */
typedef int stage_fn(struct proxy_connection *conn, struct sbx_error *err);

/* What all connections share. */
struct proxy {
	struct event_base *base;
	struct proxy_setup setup;
	struct router router;
	SSL_CTX *tls; /* made when it is first needed */
	unsigned spare_pipes;

	LIST_HEAD(, proxy_connection) connections;
	size_t connection_count;
	bool made_progress; /* set whenever a step gets something done */

	struct event **accepts; /* one for each of setup.listeners, while they are open */
	size_t accept_count;
	struct event *hangup, *drain;
	bool paused, ending;
};

/* Stops or resumes accepting. Any connection that ends resumes it. */
void proxy_set_paused(struct proxy *proxy, bool paused);

struct resolver_answer {
	int error; /* for gai_strerror(), if there is no address */
	size_t count;
	struct ip_address addresses[RESOLVER_ADDRESS_LIMIT];
};

/* The state of connecting to the server. */
struct connector {
	stage_fn *stage;
	struct async_socket lookup; /* the pipe on which the resolver answers */
	struct resolver_answer found;
	size_t next; /* of found.addresses */
	uint16_t port;
	bool inward; /* into the sandbox's network */
};

struct proxy_connection {
	LIST_ENTRY(proxy_connection) link;
	struct proxy *proxy;
	step_fn *step;
	struct event *resume, *deadline;
	bool expired;

	struct async_socket client, server;
	struct copier to_server, to_client;
	struct connector connector;

	/* The request that the egress proxy is serving. */
	struct http_head request;
	struct destination destination;
	bool keep_alive;
};

/* Takes @client, even on failure. The first @step runs from the event loop. */
struct proxy_connection *connection_new(struct proxy *proxy, int client, step_fn *step);
void connection_free(struct proxy_connection *conn);

/* Sets @expired and wakes the connection after @ms. 0 only cancels the deadline. */
void connection_set_deadline(struct proxy_connection *conn, unsigned ms);

/* Makes @step the current step, and returns 1. */
int connection_next_step(struct proxy_connection *conn, step_fn *step);

/* Carries bytes both ways, until both have ended. */
step_fn connection_tunnel;
/* Writes what is waiting for the client, and closes the connection. */
step_fn connection_finish;

/* Serves the next request of a client of the egress proxy. */
step_fn egress_serve_request;

/* These choose what connect_advance() connects to: the destination, or a loopback port. */
void connect_to_destination(struct proxy_connection *conn);
void connect_to_loopback(struct proxy_connection *conn, uint16_t port, bool inward);
/* 0 once the server's socket is ready. An address that the router refuses is -EPERM. */
int connect_advance(struct proxy_connection *conn, struct sbx_error *err);
