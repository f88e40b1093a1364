/* HTTP itself: connections, limits, streamed replies and hang-ups. It knows no route. */
#pragma once

#include "tools/http/listener.h"
#include "tools/http/reply.h"
#include "tools/service/service.h"

struct http_request {
	struct service *service;
	const char *method;
	const char *path;    /* not decoded */
	const char *query;   /* not decoded; "" if there is none */
	struct strv headers; /* names and values in turn */
	struct buffer body;
	struct cancellation cancellation; /* requested at a hang-up or a shutdown */
	struct reply reply;

	/*
	 * Fills @reply, or fails. It runs in a thread of its own once @body is whole, and may
	 * block. A failure after http_flush() cuts the connection.
	 */
	int (*answer)(struct http_request *request, struct sbx_error *err);
	const void *route; /* for @answer, as is the next */
	void *front_end;
	/* Puts a failure in @reply. Returns whether it is our own fault, which stderr then gets. */
	bool (*fail)(struct http_request *request, const struct sbx_error *err);
	/*
	 * @answer starts at once, and takes the body from http_read(). That body has no bound on
	 * its size, and may be compressed.
	 */
	bool streams_body;
};

/*
 * Sees each request when its headers have come, before any of its body is read. It sets
 * request->answer, or puts a refusal in request->reply. Many threads call it at once. Unless it
 * sets request->fail, a failure gets reply_failure().
 */
typedef void http_admit_fn(struct http_request *request, void *userdata);

/* NULL if the request lacks the header. */
const char *http_header(const struct http_request *request, const char *name);

/*
 * Counts @bytes more of memory against all requests under way, until this one ends. -EAGAIN if they
 * would hold too much.
 */
int http_reserve(struct http_request *request, size_t bytes, struct sbx_error *err);

/* Parses the body as JSON, and frees it, since a command may run for long. */
int http_read_json(struct http_request *request, json_t **ret, struct sbx_error *err);

/* With request->streams_body: its next bytes, or 0 at its end. -ECANCELED if it was cut. */
ssize_t http_read(struct http_request *request, void *data, size_t size, struct sbx_error *err);

/* Waits for @events on @fd, and returns 1; 0 after @timeout_ms; or -ECANCELED. */
int http_wait(struct http_request *request, int fd, short events, int timeout_ms,
	      struct sbx_error *err);

/* Writes all of @data to the non-blocking @fd. 0, -ECANCELED, or the errno of a write. */
int http_write_to(struct http_request *request, int fd, const void *data, size_t size,
		  struct sbx_error *err);

/*
 * For an answer that only follows something, for as long as that lasts. It stops counting as a
 * request under way, so that such answers never keep others out.
 */
void http_mark_lasting(struct http_request *request);

enum {
	HTTP_STATUS_COUNT = 600,
};

struct http_counts {
	unsigned open;			   /* requests that have not ended */
	unsigned workers;		   /* those of them that count as under way */
	uint64_t ended[HTTP_STATUS_COUNT]; /* by the status of their reply */
};

/* Of the server that @request came to. */
void http_count(const struct http_request *request, struct http_counts *out);

/* libmicrohttpd's, for its parser of forms. */
struct MHD_Connection *http_connection(const struct http_request *request);

/*
 * For request->answer: sends the reply's head if that is still to do, then sends its body and
 * empties it. Blocks while the client does not read. -EPIPE once the client is gone.
 */
int http_flush(struct http_request *request);

/* Serves until a signal comes. Then stops @listener, and returns when all requests have ended. */
int http_serve(struct service *service, struct listener *listener, http_admit_fn *admit,
	       void *userdata, struct sbx_error *err);
