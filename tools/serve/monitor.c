/* The metrics are in Prometheus's text format. No label holds anything that a client chose. */
#include "tools/serve/monitor.h"

#include <inttypes.h>

#include "common/text.h"
#include "tools/cli/handles.h"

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

static int add_sandboxes(struct buffer *to, struct sbx *sbx, struct sbx_error *err)
{
	static const char *const states[] = { "running", "stopped", "orphaned" };
	char *report;

	int r = sbx_list(sbx, NULL, NULL, &report, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *list = json_from_report(report);
	if (!list)
		return error_oom(err);

	describe(to, "sbx_sandboxes", "gauge", "Sandboxes of the server's plugin, by state.");
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		size_t count = 0;

		for (size_t k = 0; k < json_array_size(list); k++)
			count += streq(field_text(json_array_get(list, k), "state"), states[i]);
		buffer_printf(to, "sbx_sandboxes{state=\"%s\"} %zu\n", states[i], count);
	}
	return 0;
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

	describe(to, "sbx_build_info", "gauge", "Always 1.");
	buffer_printf(to, "sbx_build_info{version=\"%s\"} 1\n", sbx_version());
	add_requests(to, request);
	add_gauge(to, "sbx_e2b_processes", "Commands and watchers of E2B's clients.",
		  e2b_process_count(request->front_end));

	int r = add_sandboxes(to, request->service->sbx, err);
	if (r < 0)
		return r;

	request->reply.media_type = "text/plain; version=0.0.4";
	return to->failed ? error_oom(err) : 0;
}
