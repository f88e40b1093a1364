/* HTTP itself: connections, limits, streamed replies and hang-ups. It knows no route. */
#pragma once

#include "tools/http/listener.h"
#include "tools/http/reply.h"
#include "tools/service/service.h"

struct http_request {
	struct service *service;
	const char *method;
	const char *path;  /* not decoded */
	const char *query; /* not decoded; "" if there is none */
	struct buffer body;
	struct cancellation cancellation; /* requested at a hang-up or a shutdown */
	struct reply reply;

	/*
	 * Fills @reply, or fails. It runs in a thread of its own once @body is whole, and may
	 * block. A failure after http_flush() cuts the connection.
	 */
	int (*answer)(struct http_request *request, struct sbx_error *err);
	const void *route; /* for @answer */
};

/*
 * Sees each request when its headers have come, before any of its body is read. It sets
 * request->answer, or puts a refusal in request->reply. Many threads call it at once.
 */
typedef void http_admit_fn(struct http_request *request, void *userdata);

/* For an http_admit_fn. NULL if the request lacks the header. */
const char *http_header(const struct http_request *request, const char *name);

/*
 * Counts @bytes more of memory against all requests under way, until this one ends. -EAGAIN if they
 * would hold too much.
 */
int http_reserve(struct http_request *request, size_t bytes, struct sbx_error *err);

/*
 * For request->answer: sends the reply's head if that is still to do, then sends its body and
 * empties it. Blocks while the client does not read. -EPIPE once the client is gone.
 */
int http_flush(struct http_request *request);

/* Serves until a signal comes. Then stops @listener, and returns when all requests have ended. */
int http_serve(struct service *service, struct listener *listener, http_admit_fn *admit,
	       void *userdata, struct sbx_error *err);
