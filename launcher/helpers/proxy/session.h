/*
 * One accepted connection, as a state machine. Whenever something that it waits for happens, its
 * present step runs again and does all that can be done without blocking.
 */
#pragma once

#include <sys/queue.h>

#include "launcher/helpers/proxy/flow.h"
#include "launcher/helpers/proxy/gate.h"
#include "launcher/helpers/proxy/resolver.h"

struct session;

/* 1 to be run again, -EAGAIN to wait, 0 to close both ends, or another errno to reset them. */
typedef int step_fn(struct session *session);

/* What all sessions share. */
struct proxy {
	struct event_base *base;
	struct gate gate;
	SSL_CTX *tls; /* made when it is first needed */
	int denials;
	int keeper;
	unsigned spare_pipes;

	LIST_HEAD(, session) sessions;
	size_t session_count;
	bool moved; /* set whenever a session gets on */
	void (*session_ended)(struct proxy *proxy);
};

/* Reaching the server. */
struct dial {
	int (*stage)(struct session *session, struct sbx_error *err);
	struct channel question;
	struct resolver_answer found;
	size_t next; /* of found.addresses */
	uint16_t port;
	bool inward; /* into the sandbox's network */
};

struct session {
	LIST_ENTRY(session) link;
	struct proxy *proxy;
	struct waker waker;
	step_fn *step;
	struct event *resume, *deadline;
	bool expired;

	struct channel client, server;
	struct flow up, down; /* from the client, and to it */
	struct dial dial;

	/* The request that the egress proxy is serving. */
	struct http_head request;
	struct destination destination;
	bool keep_alive;
};

/* Takes @client, even on failure. The first @step runs on the next turn of the loop. */
struct session *session_new(struct proxy *proxy, int client, step_fn *step);
void session_free(struct session *session);

/* Sets @expired and wakes the session after @ms. 0 only takes an earlier deadline back. */
void session_set_deadline(struct session *session, unsigned ms);

/* Makes @step the present one, and returns 1. */
int session_go(struct session *session, step_fn *step);

/* Carries bytes both ways, until both have ended. */
step_fn session_tunnel;
/* Writes what is waiting for the client, and ends. */
step_fn session_farewell;

/* Serves a client of the egress proxy. */
step_fn exchange_begin;

/* Aims the session at its destination, or at a port of a loopback. */
void dial_destination(struct session *session);
void dial_loopback(struct session *session, uint16_t port, bool inward);
/* 0 once the server's channel is ready. An address that the gate refuses is -EPERM. */
int dial_advance(struct session *session, struct sbx_error *err);
