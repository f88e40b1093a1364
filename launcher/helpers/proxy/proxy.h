/* The parts of sbx-proxy that do I/O, each after those that it uses. */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>
#include <sys/queue.h>

#include "launcher/helpers/proxy/authority.h"
#include "launcher/helpers/proxy/gateway.h"
#include "launcher/helpers/proxy/swap.h"
#include "launcher/state/traffic.h"

/* What the proxy does differently on each system. */

enum {
	BULK_PIPE_SIZE = 1 << 20,
};

/* A pipe through which bytes go from socket to socket without a copy. -ENOSYS if there is none. */
int bulk_pipe_open(int ret_fds[2]);
/* As read(), between such a pipe and a socket. */
ssize_t bulk_move(int from, int to, size_t size);

/*
 * Drops, for good, each right that the proxy does not need, but for the @capabilities whose bits
 * are set. Call it before any thread starts.
 */
int proxy_confine(unsigned capabilities, struct sbx_error *err);

/*
 * A non-blocking socket, plain or TLS. A call that would block returns -EAGAIN, after arranging
 * for the socket's callback to run when the call is worth repeating.
 */

/* Starts zeroed, which is closed. */
struct async_socket {
	bool is_open;
	int fd;
	SSL *tls;
	struct event *readable, *writable;
	struct traffic *traffic; /* where its bytes are counted, or NULL */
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

/* These give NULL on failure. A client trusts the system's and the PEM @authorities, if any. */
SSL_CTX *tls_context_new(const SSL_METHOD *method);
SSL_CTX *tls_client_context_new(const char *authorities);
/* Takes @tls, which may be NULL for a failure. @early is what has been read of the handshake. */
int async_socket_begin_tls(struct async_socket *sock, SSL *tls, const struct buffer *early);
/* The server's side of that handshake. Call it until it stops returning -EAGAIN. */
int async_socket_accept_tls(struct async_socket *sock);
/* Starts TLS. Call it until it stops returning -EAGAIN; the peer must prove to be @host. */
int async_socket_handshake(struct async_socket *sock, SSL_CTX *context, const struct endpoint *host,
			   struct sbx_error *err);

/* Copies one direction of a connection. It reads only once all that it read is written. */

/* Starts zeroed, except for the first three fields. */
struct copier {
	struct async_socket *source, *sink;
	unsigned *spare_pipes; /* how many more the proxy may open */

	struct buffer in;  /* read, and not yet parsed */
	struct buffer out; /* to be written; a caller may append a head */
	size_t written;	   /* of @out */
	struct http_body body;
	bool sink_failed;
	struct redactor *redactor; /* that the body goes through, or NULL */

	bool has_pipe;
	int pipe[2];
	size_t piped; /* bytes in the pipe, which go before @out */
};

/* Drops all buffered bytes. With @keep_input, @in is kept for the next request. */
void copier_clear(struct copier *copier, bool keep_input);

/* Writes all that is waiting. 0, -EAGAIN or a failure. */
int copier_flush(struct copier *copier);

/* Reads a head. 1 if there is one, 0 if the source ended before it began, -EAGAIN or a failure. */
int copier_read_head(struct copier *copier, int parse(const char *, size_t, struct http_head *),
		     struct http_head *out);

/* Moves a piece of @body. 1 if there may be more, 0 once all is written, -EAGAIN or a failure. */
int copier_copy_body(struct copier *copier);
/* Moves what the redactor lets go at this @moment to @out. */
void copier_pass_redacted(struct copier *copier, enum redactor_moment moment);

/*
 * One accepted connection, as a state machine. Whenever a socket or a timer that it waits for is
 * ready, its current step runs again and does all that it can without blocking.
 */

enum {
	RESOLVER_ADDRESS_LIMIT = 16,
};

struct proxy_connection;

/* 1 to be run again, -EAGAIN to wait, 0 to close both ends, or another errno to reset them. */
typedef int step_fn(struct proxy_connection *conn);
/* 1 to go on to the next stage, -EAGAIN to wait, 0 once connected, or a failure. */
typedef int stage_fn(struct proxy_connection *conn, struct sbx_error *err);

struct proxy;

/* One command, or the caller that started the proxy, and what came from its environment. */
struct caller {
	LIST_ENTRY(caller) link;
	struct proxy *proxy;
	size_t references; /* its own until it has ended, and one for each connection */
	struct proxy_setup setup;
	struct router router;
	SSL_CTX *tls; /* made when it is first needed */

	struct event *request; /* on its connection to us, until that hangs up */
	struct listener *listener;
	struct event *drain;
	bool is_serving;    /* its setup has come, and it has not hung up */
	bool made_progress; /* set whenever a step of its connections gets something done */
};

struct listener {
	LIST_ENTRY(listener) link;
	struct proxy *proxy;
	struct event *event;
	/* One of these says what it is for. */
	struct caller *caller;
	const struct proxy_port *port;
	uint16_t gateway_port;
};

/* What all connections share. */
struct proxy {
	struct event_base *base;
	struct proxy_start sandbox; /* with the rules as they are now */
	struct authority authority; /* made for the first secret that names a host */
	unsigned spare_pipes;

	LIST_HEAD(, caller) callers; /* the newest first */
	LIST_HEAD(, listener) listeners;
	LIST_HEAD(, proxy_connection) connections;
	size_t connection_count;
	bool made_progress; /* set whenever a step gets something done */

	struct event *requests, *hangup, *drain, *tally;
	bool paused, ending;

	struct gateway gateway;
	struct event *queries, *attempts; /* for its two sockets */
	struct sbx_error no_gateway;
};

enum {
	/* More connections wait in the listener's queue. */
	CONNECTION_LIMIT = 1024,
	DRAIN_IDLE_SECONDS = 2,
};

/* Accepts clients at @fd, which it takes even on failure. @use says what for. NULL on failure. */
struct listener *listener_new(struct proxy *proxy, int fd, struct listener use);
/* Accepts those that are waiting. */
void listener_accept(struct listener *listener);
void listener_free(struct listener *listener);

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
	struct caller *caller;	/* whose router it goes by; NULL for a port */
	bool through_gateway;	/* then any command may have made it, so it outlasts @caller */
	bool has_unsure_secret; /* and the running commands differ on its host's secret */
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
	struct swap swap;
	struct endpoint intercepted; /* that the client's TLS is meant for, if it has TLS */

	struct endpoint reached; /* the last destination that it connected to */
	struct traffic traffic;	 /* with that, and not yet in the log */
};

/* Takes @client, even on failure. The first @step runs from the event loop. */
struct proxy_connection *connection_new(struct proxy *proxy, int client, step_fn *step);
void connection_free(struct proxy_connection *conn);
/* Ends @conn with a reset. Not from one of its own steps. */
void connection_cut(struct proxy_connection *conn);

/* Counts a new connection to the destination, and from then on its bytes. */
void connection_count_traffic(struct proxy_connection *conn);
/* Brings the log of traffic up to date. */
void proxy_log_traffic(struct proxy *proxy);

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
void egress_log_refusal(const struct proxy *proxy, const struct endpoint *target, const char *rule);

/* If @setup has a secret that names a host, adds to @reply what the command is to trust. */
int intercept_set_up(struct proxy *proxy, const struct proxy_setup *setup, json_t *reply,
		     struct sbx_error *err);
/* Whether the destination is a tunnel to a secret's host. If so, intercept_tunnel() comes next. */
bool intercept_is_needed(const struct proxy_connection *conn);
step_fn intercept_tunnel;
/* As copier_copy_body(), for a response that goes through the redactor. */
int intercept_copy_response(struct proxy_connection *conn);

/* Takes in requests at SANDBOX_PROXY_SOCKET, and makes a caller of @starter, which it takes. */
int callers_start(struct proxy *proxy, struct proxy_setup *starter, struct sbx_error *err);
/* After the last connection has been freed. */
void callers_stop(struct proxy *proxy);
/* The newest that is serving. There is always one. */
struct caller *callers_newest(const struct proxy *proxy);
/* Whether each command that is being served has the values that @caller has for @host. */
bool callers_agree(const struct caller *caller, const struct endpoint *host);
struct caller *caller_hold(struct caller *caller);
void caller_put(struct caller *caller);

/* Opens and serves the gateway, if the sandbox has its own network. A failure sets @no_gateway. */
void gateway_start(struct proxy *proxy);
/* Listens at each port of @router's names. If it has any, @no_gateway is a failure. */
int gateway_follow_rules(struct proxy *proxy, const struct router *router, struct sbx_error *err);
void gateway_stop(struct proxy *proxy);
/* The first step for a client of the gateway. */
step_fn gateway_serve_connection;

/* These choose what connect_advance() connects to: the destination, or a loopback port. */
void connect_to_destination(struct proxy_connection *conn);
void connect_to_loopback(struct proxy_connection *conn, uint16_t port, bool inward);
/* 0 once the server's socket is ready. An address that the router refuses is -EPERM. */
int connect_advance(struct proxy_connection *conn, struct sbx_error *err);
/* Whether the rules, as they are now, would let @conn go where it is going. */
bool connect_is_still_allowed(const struct proxy_connection *conn);
