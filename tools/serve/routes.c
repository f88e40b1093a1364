/* The table of routes. A test holds it and openapi.json to each other. */
#include "tools/serve/routes.h"

#include "common/text.h"
#include "tools/serve/handlers.h"
#include "tools/serve/openapi.h"
#include "tools/serve/uri.h"

static handler_fn handle_index;
static handler_fn handle_openapi;

/* clang-format off */
#define OPTIONAL(name, type) { name, FIELD_##type, false, NULL }
#define REQUIRED(name, type) { name, FIELD_##type, true, NULL }

#define COMMAND FIELDS(OPTIONAL("sandbox", TEXT))
#define JOB FIELDS(REQUIRED("job_id", TEXT))
#define NAMING OPTIONAL("name", TEXT), OPTIONAL("ttl_ms", COUNTING)
#define SELECTION OPTIONAL("pathspec", TEXT_LIST), OPTIONAL("ignored", SWITCH)
#define SANDBOX "/api/sandboxes/{id}"

static const struct route routes[] = {
	{ "GET", "/api", handle_index, NULL, 0 },
	{ "GET", "/api/openapi.json", handle_openapi, NULL, 0 },

	{ "POST", "/api/shell/exec", handle_exec, COMMAND, ROUTE_MORE_FIELDS | ROUTE_RUNS_COMMAND },
	{ "POST", "/api/shell/exec_bg", handle_exec_bg, COMMAND, ROUTE_MORE_FIELDS },
	{ "POST", "/api/shell/exec_stream", handle_exec_stream, COMMAND,
	  ROUTE_MORE_FIELDS | ROUTE_RUNS_COMMAND },
	{ "POST", "/api/shell/status", handle_job_status, JOB, 0 },
	{ "POST", "/api/shell/kill", handle_job_kill, JOB, 0 },
	{ "GET", "/api/shell/list", handle_job_list, NULL, 0 },

	{ "GET", "/api/sandboxes", handle_list, FIELDS(OPTIONAL("state", TEXT)), 0 },
	{ "POST", "/api/sandboxes", handle_create, FIELDS(NAMING), ROUTE_MORE_FIELDS },
	{ "GET", SANDBOX, handle_inspect, NULL, 0 },
	{ "DELETE", SANDBOX, handle_destroy, NULL, 0 },
	{ "POST", SANDBOX "/exec", handle_exec, NULL, ROUTE_MORE_FIELDS | ROUTE_RUNS_COMMAND },
	{ "GET", SANDBOX "/jobs", handle_job_list, NULL, 0 },
	{ "GET", SANDBOX "/log", handle_log, FIELDS(OPTIONAL("cursor", TEXT)), 0 },
	{ "POST", SANDBOX "/fork", handle_fork, FIELDS(NAMING, OPTIONAL("clean", SWITCH)),
	  ROUTE_MORE_FIELDS },
	{ "POST", SANDBOX "/stop", handle_stop, NULL, 0 },
	{ "POST", "/api/sweep", handle_sweep,
	  FIELDS(OPTIONAL("dry_run", SWITCH), OPTIONAL("older_than_ms", COUNTING)), 0 },

	{ "GET", SANDBOX "/files/{path}", handle_read, NULL, 0 },
	{ "PUT", SANDBOX "/files/{path}", handle_write, NULL, ROUTE_RAW_BODY },

	{ "GET", SANDBOX "/status", handle_status, FIELDS(SELECTION), 0 },
	{ "GET", SANDBOX "/diff", handle_diff, FIELDS(SELECTION, OPTIONAL("stat", SWITCH)), 0 },
	{ "POST", SANDBOX "/restore", handle_restore,
	  FIELDS(REQUIRED("pathspec", TEXT_LIST), OPTIONAL("ignored", SWITCH)), 0 },
	{ "POST", SANDBOX "/apply", handle_apply,
	  FIELDS(SELECTION, OPTIONAL("dry_run", SWITCH), OPTIONAL("markers", SWITCH)),
	  ROUTE_WRITES_BASE },
	{ "POST", SANDBOX "/undo", handle_undo, NULL, ROUTE_WRITES_BASE },
	{ "POST", SANDBOX "/fetch", handle_fetch, FIELDS(OPTIONAL("branch", TEXT)),
	  ROUTE_WRITES_BASE },
};
/* clang-format on */

static int handle_index(struct call *call, struct sbx_error *err)
{
	_cleanup_lease_ struct lease *lease = NULL;
	_cleanup_strv_ struct strv names = { 0 };
	const struct service *service = call->service;

	int r = service_lease(call->service, NULL, &lease, err);
	if (r < 0)
		return r;
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (strv_addf(&names, "%s %s", routes[i].method, routes[i].pattern) < 0)
			return error_oom(err);

	return reply_json(&call->reply,
			  json_pack("{s:s, s:s, s:s, s:b, s:o}", "version", sbx_version(), "plugin",
				    service->plugin, "sandbox", sbx_sandbox_id(lease->sandbox),
				    "allow_apply",
				    service->arguments->flags[FLAG_ALLOW_APPLY] != NULL, "routes",
				    json_text_list(&names)),
			  err);
}

static int handle_openapi(struct call *call, struct sbx_error *err)
{
	call->reply.media_type = MEDIA_JSON;
	return buffer_append_string(&call->reply.body, openapi_text) < 0 ? error_oom(err) : 0;
}

static int decode_captures(const struct uri_captures *captures, struct call *call,
			   struct sbx_error *err)
{
	int r = captures->id ? uri_decode(captures->id, captures->id_size, &call->ref, err) : 0;

	if (r >= 0 && captures->path)
		r = uri_decode(captures->path, strlen(captures->path), &call->path, err);
	return r;
}

static int admit(const struct route *route, const struct uri_captures *captures, struct call *call,
		 struct sbx_error *err)
{
	if ((route->flags & ROUTE_WRITES_BASE) &&
	    !call->service->arguments->flags[FLAG_ALLOW_APPLY])
		return error_set(err, -EPERM,
				 "this server does not write to a base; start it with "
				 "--allow-apply, or use sbxctl");
	return decode_captures(captures, call, err);
}

const struct route *route_find(const char *method, const char *path, struct call *call,
			       struct buffer *allowed)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++) {
		struct uri_captures captures;

		if (!uri_match(route->pattern, path, &captures))
			continue;
		if (!streq(method, route->method)) {
			buffer_printf(allowed, "%s%s", allowed->size > 0 ? ", " : "",
				      route->method);
			continue;
		}
		buffer_clear(allowed);
		if (admit(route, &captures, call, &err) >= 0)
			return route;
		reply_failure(&call->reply, &err);
		return NULL;
	}

	if (allowed->size > 0)
		reply_error(&call->reply, HTTP_STATUS_BAD_METHOD,
			    "this path does not take that method; the Allow header lists its own");
	else
		reply_error(&call->reply, HTTP_STATUS_NOT_FOUND,
			    "no such route; GET /api lists them");
	return NULL;
}

int route_read_fields(const struct route *route, const char *query, struct call *call,
		      struct sbx_error *err)
{
	static const struct field none[] = { { 0 } };
	const struct field *fields = route->fields ? route->fields : none;
	bool in_body = streq(route->method, "POST");
	int r;

	if (in_body && query && query[0] != '\0')
		return error_set(err, -EINVAL,
				 "a POST takes its fields as a JSON body, not a query");
	if (!in_body && call->body.size > 0 && !(route->flags & ROUTE_RAW_BODY))
		return error_set(err, -EINVAL, "a %s takes a query, not a body", route->method);

	if (in_body && call->body.size > 0)
		r = fields_parse(call->body.data, call->body.size, &call->fields, err);
	else
		r = uri_read_query(query ? query : "", fields, &call->fields, err);
	if (r < 0)
		return r;
	if (route->flags & ROUTE_MORE_FIELDS)
		return fields_check_known(fields, call->fields, err);
	return fields_check(fields, call->fields, err);
}
