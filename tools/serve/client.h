/* The connection that a request came on: answering it, and noticing that nobody is there. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>

#include "tools/serve/reply.h"

/* Only the loop's thread touches it. */
struct client {
	struct evhttp_request *request;
	struct evhttp_connection *connection; /* NULL once the client is gone */
	struct event *watch;
	bool streaming;
	void (*on_gone)(void *userdata);
	void (*on_drained)(void *userdata); /* the client has taken all that was sent */
	void *userdata;
};

/* From here on exactly one client_finish() must follow. The callbacks are set already. */
void client_open(struct client *client, struct evhttp_request *request);
/* Starts to look out for a hang-up. Without this, only a write that fails shows one. */
int client_watch(struct client *client);
void client_add_header(struct client *client, const char *name, const char *value);

/* Sends a piece, behind the head if it is the first. Takes the body out of @reply. */
void client_send(struct client *client, struct reply *reply);
/* Sends the whole reply, or the last piece. After pieces, an error cuts the connection. */
void client_finish(struct client *client, struct reply *reply);
/* The same for a refusal, after which nothing more on the connection counts as a request. */
void client_turn_away(struct client *client, struct reply *reply);
