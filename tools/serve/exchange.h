/* The way of one request: from the event loop to a thread of its own, and back. */
#pragma once

#include "tools/serve/server.h"

/* libevent's callback for a request that has been read whole. @userdata is the server. */
void exchange_begin(struct evhttp_request *request, void *userdata);

/* Refuses new requests, kills the commands of the others, and ends the loop once all are over. */
void exchanges_stop(struct server *server);
/* For when the loop no longer runs: ends whatever is left, and waits for its threads. */
void exchanges_abandon(struct server *server);
