/* The metrics are in Prometheus's text format. No label holds anything that a client chose. */
#include "tools/serve/monitor.h"

#include <inttypes.h>

#include "common/text.h"

bool monitor_asks_for(const struct http_request *request, const char *path)
{
	return streq(request->path, path) &&
	       (streq(request->method, "GET") || streq(request->method, "HEAD"));
}

void monitor_reply_health(struct http_request *request)
{
	request->reply.media_type = "text/plain";
	buffer_append_string(&request->reply.body, "ok\n");
}

static void describe(struct buffer *to, const char *name, const char *type, const char *help)
{
	buffer_printf(to, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_gauge(struct buffer *to, const char *name, const char *help, size_t value)
{
	describe(to, name, "gauge", help);
	buffer_printf(to, "%s %zu\n", name, value);
}

static void add_e2b(struct buffer *to, const struct e2b_counts *counts)
{
	describe(to, "sbx_e2b_sandboxes", "gauge", "Sandboxes of E2B's clients, by state.");
	buffer_printf(to, "sbx_e2b_sandboxes{state=\"running\"} %zu\n", counts->running);
	buffer_printf(to, "sbx_e2b_sandboxes{state=\"paused\"} %zu\n", counts->paused);
	add_gauge(to, "sbx_e2b_processes", "Their commands and watchers.", counts->processes);
}

static void add_requests(struct buffer *to, const struct http_request *request)
{
	struct http_counts counts;

	http_count(request, &counts);
	add_gauge(to, "sbx_http_open_requests", "Requests that have not ended, streams included.",
		  counts.open);
	add_gauge(to, "sbx_http_workers", "Requests that count as under way.", counts.workers);
	describe(to, "sbx_http_requests_total", "counter", "Requests that have ended, by status.");
	for (size_t status = 0; status < ARRAY_SIZE(counts.ended); status++)
		if (counts.ended[status] > 0)
			buffer_printf(to, "sbx_http_requests_total{code=\"%zu\"} %" PRIu64 "\n",
				      status, counts.ended[status]);
}

int monitor_answer_metrics(struct http_request *request, struct sbx_error *err)
{
	struct buffer *to = &request->reply.body;
	struct e2b_counts counts;

	int r = e2b_count(request->front_end, &counts, err);
	if (r < 0)
		return r;

	describe(to, "sbx_build_info", "gauge", "Always 1.");
	buffer_printf(to, "sbx_build_info{version=\"%s\"} 1\n", sbx_version());
	add_requests(to, request);
	add_e2b(to, &counts);
	request->reply.media_type = "text/plain; version=0.0.4";
	return to->failed ? error_oom(err) : 0;
}
