/* From a request to its route's function, and from a failure to the protocol's own error. */
#include <pwd.h>

#include "common/spawn.h"
#include "common/text.h"
#include "tools/e2b/processes.h"
#include "tools/http/uri.h"

#define NO_TEMPLATES                                                                               \
	"building templates; offer a profile with `serve --template`, or take a snapshot"
#define NO_VOLUMES "volumes; show a directory with `serve --read` or `--write`"
#define NO_SECRETS "stored secrets; use `serve --secret`"

/* clang-format off */
static const struct e2b_route lacking_routes[] = {
	{ NULL, "/sandboxes/{id}/network",
	  .lacking = "changing the network by request; the owner has `sbxctl allow`" },
	{ NULL, "/sandboxes/{id}/metrics", .lacking = "a sandbox's metrics" },
	{ NULL, "/sandboxes/{path}", .lacking = "this route" },
	{ NULL, "/v2/sandboxes/{path}", .lacking = "this route" },
	{ NULL, "/sandboxes", .lacking = "this method" },
	{ NULL, "/v2/sandboxes", .lacking = "this method" },
	{ NULL, "/snapshots", .lacking = "this method" },
	{ NULL, "/teams", .lacking = "teams" },
	{ NULL, "/teams/{path}", .lacking = "teams" },
	{ NULL, "/templates", .lacking = NO_TEMPLATES },
	{ NULL, "/templates/{path}", .lacking = NO_TEMPLATES },
	{ NULL, "/v2/templates", .lacking = NO_TEMPLATES },
	{ NULL, "/v2/templates/{path}", .lacking = NO_TEMPLATES },
	{ NULL, "/v3/templates", .lacking = NO_TEMPLATES },
	{ NULL, "/volumes", .lacking = NO_VOLUMES },
	{ NULL, "/volumes/{path}", .lacking = NO_VOLUMES },
	{ NULL, "/secrets", .lacking = NO_SECRETS },
	{ NULL, "/secrets/{path}", .lacking = NO_SECRETS },
	{ NULL, "/envs", .flags = ROUTE_INSIDE, .lacking = "this route; run `env`" },
	{ NULL, "/files", .flags = ROUTE_INSIDE, .lacking = "this method" },
	{ NULL, "/files/{path}", .flags = ROUTE_INSIDE, .lacking = "this route" },
	{ NULL, "/process.Process/{path}", .flags = ROUTE_UNARY, .lacking = "this method" },
	{ NULL, "/filesystem.Filesystem/{path}", .flags = ROUTE_UNARY, .lacking = "this method" },
	{ 0 },
};
/* clang-format on */

static const struct e2b_route *find_route(const struct http_request *request)
{
	static const struct e2b_route *const tables[] = {
		sandbox_routes, listing_routes, snapshot_routes, command_routes,
		file_routes,	upload_routes,	watch_routes,	 lacking_routes,
	};
	struct uri_captures captures;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct e2b_route *route = tables[i]; route->pattern; route++)
			if ((!route->method || streq(route->method, request->method)) &&
			    uri_match(route->pattern, request->path, &captures))
				return route;
	return NULL;
}

int call_reply(struct e2b_call *call, enum http_status status, json_t *json, struct sbx_error *err)
{
	int r = reply_json(&call->request->reply, json, err);

	call->request->reply.status = status;
	json_decref(json);
	return r;
}

int read_member(const json_t *parent, const char *name, const struct field *fields, json_t **ret,
		struct sbx_error *err)
{
	json_t *object = json_object_get(parent, name);

	*ret = NULL;
	if (!object || json_is_null(object))
		return 0;
	if (!json_is_object(object))
		return error_set(err, -EINVAL, "'%s' must be an object", name);

	*ret = object;
	return fields_check_known(fields, object, err);
}

static bool fail(struct http_request *request, const struct sbx_error *err)
{
	const struct e2b_route *route = request->route;
	struct reply *reply = &request->reply;

	if (route->flags & ROUTE_RPC_STREAM && err->code != -SANDBOX_KILLED) {
		envelope_append_end(&reply->body, err);
	} else {
		_cleanup_json_ json_t *json =
			route->flags & ROUTE_RPC ? connect_error(err) : rest_error(err);

		buffer_clear(&reply->body);
		reply->status = e2b_status(err);
		(void)reply_json(reply, json, NULL);
	}
	return e2b_status(err) == HTTP_STATUS_INTERNAL;
}

static void e2b_call_clear(struct e2b_call *call)
{
	json_decref(call->query);
	json_decref(call->message);
	free(call->id);
	sbx_sandbox_close(call->sandbox);
	record_clear(&call->record);
}

static int open_call(struct e2b_call *call, struct sbx_error *err)
{
	const struct http_request *request = call->request;
	const struct e2b_route *route = request->route;
	struct uri_captures captures = { 0 };

	uri_match(route->pattern, request->path, &captures);

	int r = uri_read_query(request->query, FIELDS(OPTIONAL("state", TEXT_LIST)), &call->query,
			       err);
	if (r >= 0 && captures.id)
		r = uri_decode(captures.id, captures.id_size, false, &call->id, err);
	if (r >= 0)
		r = guard_request(call, route, err);
	if (r >= 0 && !route->run)
		return error_set(err, -ENOTSUP, "sbx does not support %s", route->lacking);
	return r;
}

static int read_message(struct e2b_call *call, struct sbx_error *err)
{
	struct http_request *request = call->request;
	const struct e2b_route *route = request->route;
	const char *type = http_header(request, "Content-Type");

	if (route->flags & ROUTE_RPC && type && strstr(type, "proto"))
		return error_set(err, -ENOTSUP, "sbx takes messages as JSON, not as '%.64s'", type);

	int r = route->flags & ROUTE_RPC_STREAM ? envelope_unwrap(&request->body, err) : 0;
	if (r >= 0 && request->body.size > 0)
		r = http_read_json(request, &call->message, err);
	else if (r >= 0 && !(call->message = json_object()))
		r = error_oom(err);
	if (r >= 0 && !json_is_object(call->message))
		return error_set(err, -EINVAL, "the request must be a JSON object");
	return r < 0 ? r : fields_check_known(route->takes, call->message, err);
}

/* The body may have taken long to come, so the sandbox is looked at again. */
static int answer(struct http_request *request, struct sbx_error *err)
{
	const struct e2b_route *route = request->route;
	_cleanup_(e2b_call_clear) struct e2b_call call = { request->front_end, .request = request };
	_cleanup_strv_ struct strv notices = { 0 };

	/* The library's notices are dropped: they repeat those of the server's own sandbox. */
	pthread_setspecific(request->service->notices, &notices);

	int r = open_call(&call, err);
	if (r >= 0 && route->takes)
		r = read_message(&call, err);
	if (r >= 0)
		r = route->run(&call, err);
	/* A launch fails in many ways when its sandbox is ended under it, and none is our fault. */
	if (r < 0 && route->flags & ROUTE_INSIDE && call.id &&
	    e2b_status(err) == HTTP_STATUS_INTERNAL)
		r = guard_still_runs(&call, err) ?: r;
	if (r >= 0 && route->flags & ROUTE_RPC_STREAM)
		envelope_append_end(&request->reply.body, NULL);
	pthread_setspecific(request->service->notices, NULL);
	return r >= 0 && request->reply.body.failed ? error_oom(err) : r;
}

bool e2b_admit(struct e2b *e2b, struct http_request *request)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	_cleanup_(e2b_call_clear) struct e2b_call call = { e2b, .request = request };
	const struct e2b_route *route = find_route(request);

	if (!route)
		return false;
	request->route = route;
	request->front_end = e2b;
	request->fail = fail;
	request->streams_body = route->flags & ROUTE_UPLOAD;
	if (route->flags & ROUTE_RPC_STREAM)
		request->reply.media_type = MEDIA_CONNECT_STREAM;

	if (open_call(&call, &err) >= 0)
		request->answer = answer;
	else if (fail(request, &err))
		console_error(e2b->service->console, &err);
	return true;
}

int e2b_open(struct service *service, const struct access *access, struct e2b **ret,
	     struct sbx_error *err)
{
	_cleanup_(e2b_closep) struct e2b *e2b = malloc(sizeof(*e2b));
	const struct passwd *user = getpwuid(geteuid());

	if (!e2b)
		return error_oom(err);
	*e2b = (struct e2b){ service, access, .records = PTHREAD_MUTEX_INITIALIZER };
	e2b->processes = process_table_new(service);
	if (!e2b->processes || (user && !(e2b->user = strdup(user->pw_name))))
		return error_oom(err);

	int r = find_helper("sbx-files", &e2b->helper, err);
	if (r >= 0)
		r = templates_load(e2b, err);
	if (r >= 0)
		r = expiry_start(e2b, err);
	if (r >= 0)
		*ret = TAKE_PTR(e2b);
	return r;
}

void e2b_close(struct e2b *e2b)
{
	expiry_stop(e2b);
	process_table_free(e2b->processes);
	templates_clear(e2b);
	free(e2b->helper);
	free(e2b->user);
	free(e2b);
}
