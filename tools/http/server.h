/*
 * What the files behind http.h share.
 *
 * libmicrohttpd gives each connection a thread, and calls on_request() in it: once with the
 * headers, once for each piece of the body, and once at the body's end.
 *
 * An answer blocks in library calls, so it runs in a second thread, the worker. Meanwhile the
 * connection's thread waits on a socket from the worker, and watches for a hang-up or a shutdown,
 * either of which cancels the request. If the socket closes without a byte, the reply is whole. A
 * worker that streams writes one byte to say that the head is ready, and then the body. So a client
 * that does not read stops the worker, and through it the command, instead of filling our memory.
 * Nothing is ever sent the other way: the worker's end becomes readable when it is cancelled.
 */
#pragma once

#include <microhttpd.h>
#include <poll.h>

#include "tools/http/http.h"

enum {
	PIECE_BYTES = 64 << 10,
	CLIENT_TIMEOUT_S = 60, /* for a client that neither sends its request nor takes its reply */
};

struct http_server {
	struct service *service;
	http_admit_fn *admit;
	void *userdata;
	atomic_size_t reserved_bytes;
	atomic_uint worker_count;
	atomic_uint request_count;
	atomic_uint waiting_count; /* of the requests that wait for their worker */
	_Atomic uint64_t ended_counts[HTTP_STATUS_COUNT];
};

/* A request, with what its answer does not need. */
struct request_state {
	struct http_request request; /* first, so that a request leads to its state */
	struct http_server *server;
	struct MHD_Connection *connection;
	char *target;
	uintptr_t target_end; /* where its first NUL is, in libmicrohttpd's own copy */
	size_t reserved_bytes;
	uint64_t discard_until_ms; /* not 0: the request was refused before its body's end */

	pthread_t worker;
	bool has_worker; /* that is still to be joined */
	bool is_lasting;
	int from_worker, to_connection; /* a pair of sockets */
	int body_in, body_out;		/* the pipe of a streamed body */
	atomic_bool body_is_whole;
	/* From the first flush: the head, and its status. */
	struct MHD_Response *stream;
	enum http_status stream_status;
	size_t tail_sent; /* of the body that the worker did not flush */
};

/* server.c */

/* Nobody reads the signal, so its descriptor stays readable for every thread. */
struct pollfd shutdown_poll(const struct http_server *server);
/* Waits for @events on @fd. False at a shutdown, unless @fd is ready too, and after @timeout_ms. */
bool wait_until_ready(const struct http_server *server, int fd, short events, int timeout_ms);
bool is_shutting_down(const struct http_server *server);

/* connection.c */

/* Takes @response. NULL without memory. */
struct MHD_Response *response_add_headers(struct MHD_Response *response, const struct reply *reply);
/* Puts @err in the reply, and on stderr if it is our own fault. */
void request_fail(struct request_state *state, const struct sbx_error *err);

/* The next four are for libmicrohttpd to call. */
ssize_t read_stream(void *userdata, uint64_t position, char *data, size_t size);
/* Only here does libmicrohttpd show the target as it was sent. NULL without memory. */
void *on_request_line(void *userdata, const char *target, struct MHD_Connection *connection);
enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *url,
			   const char *method, const char *version, const char *data, size_t *size,
			   void **context);
void on_request_end(void *userdata, struct MHD_Connection *connection, void **context,
		    enum MHD_RequestTerminationCode why);

/* worker.c */

/* The thread of the request_state @userdata. */
void *worker_run(void *userdata);
/* Writes to the non-blocking @fd until its reader leaves or the server stops. Returns how much. */
size_t send_on(const struct http_server *server, int fd, const char *data, size_t size);
