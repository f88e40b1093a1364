/*
 * sbx-serve: the program behind `sbxctl serve`. It turns a request into an operation's arguments,
 * and the operation's output and result into a reply.
 */
#include <inttypes.h>

#include "common/text.h"
#include "tools/cli/signals.h"
#include "tools/e2b/e2b.h"
#include "tools/http/access.h"
#include "tools/http/http.h"
#include "tools/http/uri.h"
#include "tools/serve/monitor.h"
#include "tools/serve/routes.h"

enum {
	MAX_DIFF_MIB = 256,
	FILE_FLUSH_BYTES = 256 << 10,
};

/* One request on its way through an operation. */
struct api_call {
	struct call call;
	struct http_request *request;
	char *ref;
	bool streams_events;
	struct buffer held[SBX_STDERR + 1]; /* for sse_append_text() */
};

static void api_call_clear(struct api_call *api)
{
	call_clear(&api->call);
	json_decref(api->call.arguments);
	free(api->ref);
	for (size_t i = 0; i < ARRAY_SIZE(api->held); i++)
		buffer_clear(&api->held[i]);
}

static int check_query(const struct operation *operation, json_t *query, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	for (const struct field *field = operation_fields(operation); field->name; field++)
		if (!route_supplies(operation, field->name))
			strv_add(&names, field->name);
	return fields_check_names(&names, query, err);
}

/* Reads the JSON body of a POST, or the query of any other request. */
static int read_fields(struct http_request *request, json_t **ret, struct sbx_error *err)
{
	const struct operation *operation = request->route;
	bool is_post = route_has_method(operation, "POST");
	const struct buffer *body = &request->body;

	if (is_post && request->query[0] != '\0')
		return error_set(err, -EINVAL,
				 "a POST takes its fields as a JSON body, not a query");
	if (!is_post && body->size > 0 && !route_has_method(operation, "PUT"))
		return error_set(err, -EINVAL, "a %s takes a query, not a body", request->method);

	if (is_post && body->size > 0)
		return http_read_json(request, ret, err);

	int r = uri_read_query(request->query, operation_fields(operation), ret, err);
	return r < 0 ? r : check_query(operation, *ret, err);
}

/* Adds what the URL's path or the body gives. It need not be UTF-8. */
static int add_bytes(json_t *arguments, const char *name, const char *data, size_t size,
		     struct sbx_error *err)
{
	json_t *value = json_stringn_nocheck(data ? data : "", size);

	return json_object_set_new(arguments, name, value) < 0 ? error_oom(err) : 0;
}

static int read_arguments(struct api_call *api, struct sbx_error *err)
{
	struct http_request *request = api->request;
	struct call *call = &api->call;
	struct uri_captures captures = { 0 };
	_cleanup_free_ char *path = NULL;

	uri_match(route_pattern(request->route), request->path, &captures);

	int r = read_fields(request, &call->arguments, err);
	if (r >= 0 && captures.id)
		r = uri_decode(captures.id, captures.id_size, false, &api->ref, err);
	if (r >= 0 && captures.path)
		r = uri_decode(captures.path, strlen(captures.path), false, &path, err);
	if (r >= 0 && path)
		r = add_bytes(call->arguments, "path", path, strlen(path), err);
	if (r >= 0 && route_has_method(request->route, "PUT"))
		r = add_bytes(call->arguments, "content", request->body.data, request->body.size,
			      err);
	buffer_clear(&request->body);
	call->ref = api->ref;
	return r;
}

static int start_events(void *userdata)
{
	struct api_call *api = userdata;

	api->streams_events = true;
	return http_flush(api->request);
}

static int append_event(struct api_call *api, enum sbx_stream stream, const void *data, size_t size)
{
	return sse_append_text(&api->request->reply.body,
			       stream == SBX_STDOUT ? "stdout" : "stderr", &api->held[stream], data,
			       size);
}

static int on_output(void *userdata, enum sbx_stream stream, const void *data, size_t size)
{
	struct api_call *api = userdata;
	const struct operation *operation = api->request->route;
	struct buffer *body = &api->request->reply.body;

	if (operation->output == OUTPUT_COMMAND) {
		int r = append_event(api, stream, data, size);
		return r < 0 ? r : http_flush(api->request);
	}
	/* A patch is whole before it is sent, so a failure is a status and never half a patch. */
	if (operation->output == OUTPUT_PATCH)
		return body->size + size > (size_t)MAX_DIFF_MIB << 20
			       ? -EFBIG
			       : buffer_append(body, data, size);

	/* A short file goes out with its length, and a longer one in chunks. */
	int r = buffer_append(body, data, size);
	return r < 0 || body->size < FILE_FLUSH_BYTES ? r : http_flush(api->request);
}

/* The status has gone out, so a failure too can only be an event. */
static int end_events(struct api_call *api, bool failed, struct sbx_error *err)
{
	_cleanup_json_ json_t *json = failed ? failure_to_json(err) : json_incref(api->call.result);
	_cleanup_free_ char *text = NULL;

	if (append_event(api, SBX_STDOUT, NULL, 0) < 0 ||
	    append_event(api, SBX_STDERR, NULL, 0) < 0 || json_to_text(json, &text, NULL) < 0 ||
	    sse_append(&api->request->reply.body, failed ? "error" : "exit", text) < 0)
		return error_oom(err);
	return 0;
}

static int end_patch(struct reply *reply, const json_t *result, struct sbx_error *err)
{
	uint64_t left_out = field_number(result, "left_out");
	const json_t *paths = json_object_get(result, "ignored_paths");
	_cleanup_buffer_ struct buffer ignored = { 0 };

	for (size_t i = 0; i < json_array_size(paths); i++) {
		buffer_append_string(&ignored, i > 0 ? "," : "");
		uri_append_path(&ignored, json_string_value(json_array_get(paths, i)));
	}
	if (ignored.failed ||
	    (ignored.size > 0 && strv_add_all(&reply->headers, HEADER_IGNORED, ignored.data) < 0))
		return error_oom(err);
	if (left_out > 0 && (strv_add(&reply->headers, HEADER_LEFT_OUT) < 0 ||
			     strv_addf(&reply->headers, "%" PRIu64, left_out) < 0))
		return error_oom(err);
	return 0;
}

static int answer(struct http_request *request, struct sbx_error *err)
{
	const struct operation *operation = request->route;
	struct reply *reply = &request->reply;
	_cleanup_(api_call_clear) struct api_call api = {
		.request = request,
		.call.service = request->service,
		.call.cancellation = &request->cancellation,
		.call.sink = { on_output, start_events, &api },
	};

	reply->status = route_status(operation);
	reply->media_type = route_media_type(operation);

	int r = read_arguments(&api, err);
	if (r >= 0)
		r = operation_run(operation, &api.call, err);
	if (api.streams_events)
		return end_events(&api, r < 0, err);
	if (r == -EFBIG && operation->output == OUTPUT_PATCH)
		return error_set(err, r, "the patch is over %d MiB; narrow it with 'pathspec'",
				 MAX_DIFF_MIB);
	if (r < 0 || operation->output == OUTPUT_FILE)
		return r;
	if (operation->output == OUTPUT_PATCH)
		return end_patch(reply, api.call.result, err);
	return reply_json(reply, api.call.result, err);
}

/* Returns NULL after putting the refusal in the reply. */
static const struct operation *find_route(struct http_request *request)
{
	_cleanup_buffer_ struct buffer allowed = { 0 };
	const struct operation *operation;
	struct uri_captures captures;

	for (size_t i = 0; (operation = route_at(i)); i++) {
		if (!uri_match(route_pattern(operation), request->path, &captures))
			continue;
		if (route_has_method(operation, request->method))
			return operation;
		buffer_printf(&allowed, "%s%.*s", allowed.size > 0 ? ", " : "",
			      (int)strcspn(operation->route, " "), operation->route);
	}

	if (allowed.size == 0) {
		reply_error(&request->reply, HTTP_STATUS_NOT_FOUND,
			    "no such route; GET /api lists them");
		return NULL;
	}
	strv_add_all(&request->reply.headers, "Allow", allowed.data);
	reply_error(&request->reply, HTTP_STATUS_BAD_METHOD,
		    "this path does not take that method; the Allow header lists its own");
	return NULL;
}

/* What decides on each request. */
struct entrance {
	const struct access *access;
	struct e2b *e2b;
};

static void admit(struct http_request *request, void *userdata)
{
	const struct entrance *entrance = userdata;
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	const struct access_headers headers = {
		.host = http_header(request, "Host"),
		.origin = http_header(request, "Origin"),
		.authorization = http_header(request, "Authorization"),
	};

	if (e2b_admit(entrance->e2b, request))
		return;
	if (monitor_asks_for(request, HEALTH_PATH) &&
	    access_check_source(entrance->access, &headers, NULL) >= 0) {
		monitor_reply_health(request);
		return;
	}

	int r = access_check(entrance->access, &headers, &err);
	if (r == -EACCES) {
		strv_add_all(&request->reply.headers, "WWW-Authenticate", "Bearer");
		reply_error(&request->reply, HTTP_STATUS_UNAUTHORIZED, sbx_error_message(&err));
		return;
	}
	if (r >= 0 && monitor_asks_for(request, METRICS_PATH)) {
		request->front_end = entrance->e2b;
		request->answer = monitor_answer_metrics;
		return;
	}
	if (r >= 0 && !(request->route = find_route(request)))
		return;
	if (r < 0 || operation_check_allowed(request->route, request->service, &err) < 0)
		reply_failure(&request->reply, &err);
	else
		request->answer = answer;
}

static int check_usage(const struct arguments *arguments, struct sbx_error *err)
{
	_cleanup_(listen_address_clear) struct listen_address address = { 0 };

	if (!arguments->flags[FLAG_LISTEN])
		return error_set(err, -EINVAL,
				 "serve needs --listen unix:PATH or --listen HOST:PORT");

	int r = listen_address_parse(arguments->flags[FLAG_LISTEN], &address, err);
	if (r >= 0 && address.host && !arguments->flags[FLAG_TOKEN_FILE])
		return error_set(err, -EINVAL,
				 "anybody on this machine can reach a TCP port; add --token-file "
				 "FILE, or listen on unix:PATH");
	return r;
}

static int serve(struct service *service, struct sbx_error *err)
{
	_cleanup_(listener_close) struct listener listener = { .fd = -1 };
	_cleanup_(access_clear) struct access access = { 0 };
	_cleanup_(e2b_closep) struct e2b *e2b = NULL;
	const char *const *flags = service->arguments->flags;
	int r = 0;

	if (flags[FLAG_TOKEN_FILE])
		r = access_load_token(&access, flags[FLAG_TOKEN_FILE], err);
	if (r >= 0)
		r = listener_open(flags[FLAG_LISTEN], &listener, err);
	if (r >= 0)
		r = e2b_open(service, &access, &e2b, err);
	if (r < 0)
		return r;
	access.host = listener.address.host;

	signals_take_over(service->signal_fd);
	console_note(service->console, "listening on %s", listener.name);
	return http_serve(service, &listener, admit, &(struct entrance){ &access, e2b }, err);
}

int main(int argc, char **argv)
{
	return service_main("serve", argv + (argc > 0), check_usage, serve);
}
