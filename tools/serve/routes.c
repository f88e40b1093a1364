/* The parts of a route, and the two operations that only HTTP has. */
#include "tools/serve/routes.h"

#include "common/text.h"

static int describe_server(struct call *call, struct sbx_error *err)
{
	_cleanup_strv_ struct strv routes = { 0 };
	const struct service *service = call->service;

	for (size_t i = 0; route_at(i); i++)
		if (strv_add(&routes, route_at(i)->route) < 0)
			return error_oom(err);
	return call_return(call,
			   json_pack("{s:s, s:s, s:s, s:b, s:o}", "version", sbx_version(),
				     "plugin", service->plugin, "sandbox",
				     sbx_sandbox_id(call->sandbox), "allow_apply",
				     service->arguments->flags[FLAG_ALLOW_APPLY] != NULL, "routes",
				     json_text_list(&routes)),
			   err);
}

static int describe_api(struct call *call, struct sbx_error *err)
{
	return call_return(call, openapi_describe(), err);
}

/* clang-format off */
static const struct operation own_operations[] = {
	{
		.name = "index", .route = "GET /api",
		.summary = "Describe this server",
		.gives = AN_OBJECT(SCHEMA("Index",
			REQUIRED("version", TEXT), REQUIRED("plugin", TEXT),
			REQUIRED("sandbox", TEXT,
				 .help = "The sandbox of a request that names none."),
			REQUIRED("allow_apply", SWITCH), REQUIRED("routes", TEXT_LIST))),
		.run = describe_server, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "openapi", .route = "GET /api/openapi.json",
		.summary = "This file",
		.gives = AN_OBJECT(NULL),
		.run = describe_api, .flags = OPERATION_READS_ONLY,
	},
};
/* clang-format on */

const struct operation *route_at(size_t index)
{
	const struct operation *operation;

	if (index < ARRAY_SIZE(own_operations))
		return &own_operations[index];

	index -= ARRAY_SIZE(own_operations);
	for (size_t i = 0; (operation = operation_at(i)); i++)
		if (operation->route && index-- == 0)
			break;
	return operation;
}

bool route_has_method(const struct operation *operation, const char *method)
{
	const char *rest = text_after(operation->route, method);

	return rest && rest[0] == ' ';
}

const char *route_pattern(const struct operation *operation)
{
	return strchr(operation->route, '/');
}

bool route_supplies(const struct operation *operation, const char *name)
{
	return (streq(name, "path") && strstr(operation->route, "{path}")) ||
	       (streq(name, "content") && route_has_method(operation, "PUT"));
}

enum http_status route_status(const struct operation *operation)
{
	return operation->flags & OPERATION_CREATES ? HTTP_STATUS_CREATED : HTTP_STATUS_OK;
}

const char *route_media_type(const struct operation *operation)
{
	static const char *const media_types[] = {
		[OUTPUT_NONE] = MEDIA_JSON,
		[OUTPUT_FILE] = "application/octet-stream",
		[OUTPUT_PATCH] = "text/x-diff",
		[OUTPUT_COMMAND] = "text/event-stream",
	};

	return media_types[operation->output];
}
