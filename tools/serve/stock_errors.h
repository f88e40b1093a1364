/* The refusals that libevent makes by itself, of requests that no handler ever sees. */
#pragma once

#include <event2/bufferevent.h>

/* From now on, gives those on @connection the shape of our own errors. */
void stock_errors_replace(struct bufferevent *connection);
/* Until the next stock_errors_replace(), what goes out is our own, and is left alone. */
void stock_errors_pause(struct bufferevent *connection);
