/* The refusals that libevent makes by itself, of requests that no handler ever sees. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>

/* Gives them the shape of our own errors. */
void stock_errors_replace(struct evhttp *http);

/* Between these two, what goes out on @connection is our own, and is left alone. */
void stock_errors_pause(struct bufferevent *connection);
void stock_errors_resume(struct bufferevent *connection);
