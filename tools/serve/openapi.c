/*
 * The OpenAPI file, made from the table of operations. Each function returns NULL without memory,
 * and json_pack() fails on a NULL, so a failure reaches the top by itself.
 */
#include <ctype.h>

#include "common/text.h"
#include "tools/serve/routes.h"

static const char about[] =
	"The API of sbxctl serve. Routes, reply fields, the values that they list, and kinds of "
	"event are only ever added; pass over what you do not know. A request with an unknown "
	"field is refused, and null counts as absent.";

/* clang-format off */
/* What a manifest may say. The library checks these, and a test compares them with its schema. */
#define AMOUNT(key) OPTIONAL(key, TEXT, .keywords = "{\"type\": [\"string\", \"integer\"]}")
static const struct field option_fields[] = {
	OPTIONAL("env", OBJECT), OPTIONAL("protect", TEXT_LIST), OPTIONAL("hide", TEXT_LIST),
	OPTIONAL("git", TEXT, .choices = "private|readonly|none"),
	OPTIONAL("net", TEXT, .choices = "host|none"),
	OPTIONAL("allow_host", TEXT_LIST), OPTIONAL("secret", TEXT_LIST),
	AMOUNT("memory"), AMOUNT("pids"), AMOUNT("cpu_time"), AMOUNT("disk"),
	{ 0 },
};
/* clang-format on */

static const struct {
	const char *name;
	const char *placeholder;
	const char *help;
} path_parameters[] = {
	{ "id", "{id}", "An id, a unique prefix of one, or a name." },
	{ "path", "{path}",
	  "From the workspace's root. Its slashes may be percent-encoded or not." },
};

static json_t *arguments_schema(const struct operation *operation)
{
	_cleanup_json_ json_t *schema =
		operation_arguments_schema(operation, operation_fields(operation));

	if (operation->flags & OPERATION_TAKES_OPTIONS) {
		_cleanup_json_ json_t *options =
			operation_arguments_schema(operation, option_fields);

		if (json_object_update(json_object_get(schema, "properties"),
				       json_object_get(options, "properties")) < 0)
			return NULL;
	}
	return TAKE_PTR(schema);
}

static json_t *describe_parameters(const struct operation *operation, json_t *arguments)
{
	_cleanup_json_ json_t *list = json_array();
	json_t *query = route_has_method(operation, "POST")
				? NULL
				: json_object_get(arguments, "properties");
	int r = 0;

	for (size_t i = 0; i < ARRAY_SIZE(path_parameters); i++)
		if (strstr(operation->route, path_parameters[i].placeholder))
			r |= json_array_append_new(
				list, json_pack("{s:s, s:s, s:b, s:s, s:{s:s}}", "name",
						path_parameters[i].name, "in", "path", "required",
						true, "description", path_parameters[i].help,
						"schema", "type", "string"));

	for (const struct field *field = operation_fields(operation); field->name; field++) {
		json_t *schema = json_object_get(query, field->name);

		if (schema && !route_supplies(operation, field->name))
			r |= json_array_append_new(list,
						   json_pack("{s:s, s:s, s:b, s:O}", "name",
							     field->name, "in", "query", "required",
							     field->required, "schema", schema));
	}
	return r < 0 ? NULL : TAKE_PTR(list);
}

static json_t *describe_body(const struct operation *operation, json_t *arguments, json_t *schemas)
{
	if (route_has_method(operation, "PUT"))
		return json_pack("{s:{s:{}}}", "content", "application/octet-stream");

	json_t *schema = json_incref(arguments);
	if (operation->takes->name)
		schema = schema_add_component(schemas, operation->takes->name, schema);
	return json_pack("{s:b, s:{s:{s:o}}}", "required",
			 json_array_size(json_object_get(arguments, "required")) > 0, "content",
			 MEDIA_JSON, "schema", schema);
}

static json_t *describe_patch_headers(void)
{
	return json_pack(
		"{s:{s:s, s:{s:s}}, s:{s:s, s:{s:s}}}", HEADER_LEFT_OUT, "description",
		"How many changes the patch lacks, if any: removed files that the host has "
		"since edited.",
		"schema", "type", "integer", HEADER_IGNORED, "description",
		"The first topmost paths of the ignored output that it lacks, if any: "
		"percent-encoded, between commas.",
		"schema", "type", "string");
}

static json_t *describe_success(const struct operation *operation, json_t *schemas)
{
	const char *media_type = route_media_type(operation);
	const char *help = operation->gives.help ? operation->gives.help : "Done.";

	switch (operation->output) {
	case OUTPUT_FILE:
		return json_pack("{s:s, s:{s:{}}}", "description", help, "content", media_type);
	case OUTPUT_PATCH:
		return json_pack("{s:s, s:{s:{s:{s:s}}}, s:o}", "description", help, "content",
				 media_type, "schema", "type", "string", "headers",
				 describe_patch_headers());
	case OUTPUT_COMMAND:
		return json_pack("{s:s, s:{s:{s:{s:s}}}}", "description",
				 "Events stdout and stderr, whose data is {\"text\": ...}. Last "
				 "comes exit with a Result, or error with an Error.",
				 "content", media_type, "schema", "type", "string");
	default:
		return json_pack("{s:s, s:{s:{s:o}}}", "description", help, "content", media_type,
				 "schema", field_result_schema(&operation->gives, schemas));
	}
}

static json_t *describe_operation(const struct operation *operation, json_t *schemas)
{
	_cleanup_json_ json_t *arguments = arguments_schema(operation);
	_cleanup_free_ char *status = text_format("%d", (int)route_status(operation));
	_cleanup_buffer_ struct buffer text = { 0 };
	bool has_body = operation->takes &&
			(route_has_method(operation, "POST") || route_has_method(operation, "PUT"));

	if (operation->flags & OPERATION_WRITES_BASE)
		buffer_append_string(&text, "Needs serve --allow-apply.");
	if (operation->description)
		buffer_printf(&text, "%s%s", text.size > 0 ? " " : "", operation->description);
	if (!arguments || text.failed)
		return NULL;

	_cleanup_json_ json_t *json =
		json_pack("{s:s, s:o, s:s*, s:o, s:{s:o, s:{s:s}}}", "operationId", operation->name,
			  "summary", operation_summary(operation), "description", text.data,
			  "parameters", describe_parameters(operation, arguments), "responses",
			  status, describe_success(operation, schemas), "default", "$ref",
			  "#/components/responses/Error");
	if (has_body && json_object_set_new(json, "requestBody",
					    describe_body(operation, arguments, schemas)) < 0)
		return NULL;
	return TAKE_PTR(json);
}

static json_t *describe_paths(json_t *schemas)
{
	_cleanup_json_ json_t *paths = json_object();
	const struct operation *operation;

	for (size_t i = 0; (operation = route_at(i)); i++) {
		_cleanup_free_ char *method =
			strndup(operation->route, strcspn(operation->route, " "));

		for (char *at = method; at && *at; at++)
			*at = (char)tolower((unsigned char)*at);

		_cleanup_json_ json_t *entry =
			json_pack("{s:{s:o}}", route_pattern(operation), method,
				  describe_operation(operation, schemas));
		if (json_object_update_recursive(paths, entry) < 0)
			return NULL;
	}
	return TAKE_PTR(paths);
}

static json_t *describe_error(json_t *schemas)
{
	_cleanup_strv_ struct strv codes = { 0 };
	_cleanup_buffer_ struct buffer statuses = { 0 };

	reply_list_errors(&codes, &statuses);
	if (codes.failed || statuses.failed)
		return NULL;

	json_t *error =
		json_pack("{s:s, s:{s:{s:s, s:o}, s:{s:s}}, s:[ss]}", "type", "object",
			  "properties", "code", "type", "string", "enum", json_text_list(&codes),
			  "message", "type", "string", "required", "code", "message");
	json_t *body = json_pack("{s:s, s:{s:o}, s:[s]}", "type", "object", "properties", "error",
				 error, "required", "error");
	return json_pack("{s:s++, s:{s:{s:o}}}", "description", "One of ", statuses.data, ".",
			 "content", MEDIA_JSON, "schema",
			 schema_add_component(schemas, "Error", body));
}

json_t *openapi_describe(void)
{
	_cleanup_json_ json_t *schemas = json_object();
	json_t *paths = describe_paths(schemas);
	json_t *token =
		json_pack("{s:s, s:s, s:s}", "type", "http", "scheme", "bearer", "description",
			  "The content of --token-file. TCP always needs it.");
	json_t *components =
		json_pack("{s:{s:o}, s:{s:o}, s:O}", "securitySchemes", "token", token, "responses",
			  "Error", describe_error(schemas), "schemas", schemas);

	return json_pack("{s:s, s:{s:s, s:s, s:s}, s:[{s:[]}, {}], s:o, s:o}", "openapi", "3.1.0",
			 "info", "title", "sbx", "version", "1", "description", about, "security",
			 "token", "paths", paths, "components", components);
}
