/* One request as its handler sees it: in a thread of its own, and free to block. */
#pragma once

#include "tools/serve/reply.h"
#include "tools/service/run.h"
#include "tools/service/service.h"

struct call {
	struct service *service;
	char *ref;	    /* the {id} of the path, or NULL */
	char *path;	    /* the {path} of the path, or NULL */
	json_t *fields;	    /* the query of a GET, else the JSON body; checked as the route says */
	struct buffer body; /* as it came */
	struct strv notices;
	struct cancellation cancellation; /* requested at a hang-up or a shutdown */
	struct reply reply;
	/*
	 * Sends what @reply holds, its head first, and empties its body. Blocks while the client
	 * has not taken the piece before. -EPIPE once the client is gone.
	 */
	int (*flush)(struct call *call);
};

/* Fills call->reply, or fails. A failure after a flush cuts the connection. */
typedef int handler_fn(struct call *call, struct sbx_error *err);
