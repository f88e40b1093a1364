/* What an orchestrator and Prometheus ask of a server. */
#pragma once

#include "tools/e2b/e2b.h"

#define HEALTH_PATH "/healthz"
#define METRICS_PATH "/metrics"

/* Whether @request is a GET or a HEAD of @path. */
bool monitor_asks_for(const struct http_request *request, const char *path);

/* Needs no worker, so a server that is merely busy passes. */
void monitor_reply_health(struct http_request *request);
/* A request's answer. Its front end must be the server's struct e2b. */
int monitor_answer_metrics(struct http_request *request, struct sbx_error *err);
