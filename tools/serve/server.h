/* What the files of the event loop share. Only the loop's thread touches it. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>
#include <sys/queue.h>

#include "tools/serve/access.h"
#include "tools/serve/listener.h"
#include "tools/service/service.h"

enum {
	CLIENT_TIMEOUT_S = 60, /* for a client that neither sends its request nor takes its reply */
};

struct server {
	struct service *service;
	struct access access;
	struct listener listener;
	struct event_base *base;
	struct evhttp *http;
	LIST_HEAD(, exchange) exchanges; /* those with a thread */
	unsigned exchange_count;
	unsigned command_count;
	bool stopping;
};

/* Serves until a signal asks it to end, and returns once every request's thread is gone. */
int server_run(struct service *service, struct sbx_error *err);
