/* The operations that make, describe and remove sandboxes. */
#include <inttypes.h>
#include <string.h>

#include "common/units.h"
#include "tools/operations/operation.h"

static int list(struct call *call, struct sbx_error *err)
{
	return sbx_list(call->service->sbx, NULL, field_text(call->arguments, "state"),
			&call->report, err);
}

/* The arguments other than the operation's @own are options, which may say what a manifest may. */
static int add_requested_options(const struct call *call, const struct field *own,
				 struct sbx_options *options, struct sbx_error *err)
{
	_cleanup_json_ json_t *requested = json_copy(call->arguments);
	_cleanup_free_ char *text = NULL;
	const char *key;
	json_t *value;

	json_object_foreach(call->arguments, key, value)
		if (json_is_null(value))
			json_object_del(requested, key);
	for (; own->name; own++)
		json_object_del(requested, own->name);

	int r = shell_check_env(&call->service->shell, json_object_get(requested, "env"), err);
	if (r >= 0)
		r = json_to_text(requested, &text, err);
	return r < 0 ? r : sbx_options_add_request(options, text, strlen(text), err);
}

static int return_id(struct call *call, const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	return call_return(call, json_pack("{s:s}", "id", sbx_sandbox_id(sandbox)), err);
}

/* clang-format off */
#define NAME_AND_TTL OPTIONAL("name", TEXT), OPTIONAL("ttl_ms", NUMBER, \
	.help = "How long it stays after its last use. 0: until it is destroyed.")

static const struct schema new_sandbox = { "NewSandbox", FIELDS(NAME_AND_TTL) };
static const struct schema new_fork = {
	"NewFork",
	FIELDS(NAME_AND_TTL, OPTIONAL("clean", SWITCH), OPTIONAL("checkpoint", NUMBER))
};
/* clang-format on */

static int create(struct call *call, struct sbx_error *err)
{
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;

	int r = sbx_options_copy(call->service->arguments->options, &options, err);
	if (r >= 0)
		r = add_requested_options(call, new_sandbox.fields, options, err);
	if (r >= 0)
		r = sbx_create(call->service->sbx, options, field_text(call->arguments, "name"),
			       field_number(call->arguments, "ttl_ms"), 0, &sandbox, err);
	return r < 0 ? r : return_id(call, sandbox, err);
}

static int fork_sandbox(struct call *call, struct sbx_error *err)
{
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *copy = NULL;
	unsigned flags = field_switch(call->arguments, "clean") ? SBX_CREATE_CLEAN : 0;

	int r = sbx_options_new(&options, err);
	if (r >= 0)
		r = add_requested_options(call, new_fork.fields, options, err);
	if (r >= 0)
		r = sbx_fork_at(call->sandbox, call_checkpoint(call, "checkpoint"), options,
				field_text(call->arguments, "name"),
				field_number(call->arguments, "ttl_ms"), flags, &copy, err);
	return r < 0 ? r : return_id(call, copy, err);
}

static int list_trash(struct call *call, struct sbx_error *err)
{
	return sbx_list_trash(call->service->sbx, NULL, &call->report, err);
}

/* A client may not name a base, which would show it any directory of the host. */
static int recover(struct call *call, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;

	int r = sbx_recover(call->service->sbx, call->ref, NULL, &sandbox, err);
	return r < 0 ? r : return_id(call, sandbox, err);
}

static int inspect(struct call *call, struct sbx_error *err)
{
	return sbx_inspect(call->sandbox, &call->report, err);
}

static int list_traffic(struct call *call, struct sbx_error *err)
{
	char *report;

	int r = sbx_log_allowed(call->sandbox, &report, err);
	if (r < 0)
		return r;
	return call_return(call, json_pack("{s:o}", "entries", json_from_report(report)), err);
}

/* The cursor travels as text, since a JavaScript number would round it. */
static int list_denials(struct call *call, struct sbx_error *err)
{
	const char *given = field_text(call->arguments, "cursor");
	uint64_t cursor = 0;
	char *report;

	if (given && parse_count(given, 0, INT64_MAX, &cursor, NULL) < 0)
		return error_set(err, -EINVAL, "'cursor' must be one that an earlier reply gave");

	int r = sbx_log(call->sandbox, &cursor, &report, err);
	if (r < 0)
		return r;
	return call_return(call,
			   json_pack("{s:o, s:o}", "entries", json_from_report(report), "cursor",
				     json_sprintf("%" PRIu64, cursor)),
			   err);
}

static int stop(struct call *call, struct sbx_error *err)
{
	int r = sbx_stop(call->sandbox, err);

	return r < 0 ? r : return_id(call, call->sandbox, err);
}

/* Unlike the verb, it fails for a sandbox that is gone, just as for one of another plugin. */
static int destroy(struct call *call, struct sbx_error *err)
{
	int r = sbx_destroy(call->service->sbx, call->ref, err);

	if (r == 0)
		return error_set(err, -ENOENT, "no sandbox '%s'; list the sandboxes to find its id",
				 call->ref);
	return r < 0 ? r : call_return(call, json_pack("{s:b}", "destroyed", true), err);
}

static int sweep(struct call *call, struct sbx_error *err)
{
	unsigned flags = field_switch(call->arguments, "dry_run") ? SBX_SWEEP_DRY_RUN : 0;

	if (json_is_number(json_object_get(call->arguments, "older_than_ms")))
		flags |= SBX_SWEEP_OLDER_THAN;

	return sbx_sweep(call->service->sbx, flags, field_number(call->arguments, "older_than_ms"),
			 &call->report, err);
}

/* clang-format off */
#define STATES "running|stopped|orphaned"
#define SANDBOX_ID AN_OBJECT(SCHEMA("SandboxId", REQUIRED("id", TEXT)))
#define SANDBOX_FIELDS(states) \
	REQUIRED("id", TEXT), NULLABLE("name", TEXT), REQUIRED("plugin", TEXT), \
	REQUIRED("state", TEXT, .choices = (states)), NULLABLE("base", TEXT), \
	NULLABLE("owner_pid", NUMBER), REQUIRED("created_at_ms", NUMBER), \
	NULLABLE("expires_at_ms", NUMBER), REQUIRED("bytes", NUMBER)
#define SWEPT(key) REQUIRED(key, OBJECT_LIST, \
	.schema = SCHEMA(NULL, REQUIRED("id", TEXT), REQUIRED("reason", TEXT), \
			 REQUIRED("trash", SWITCH, .help = "It went to the trash.")))

const struct operation sandbox_operations[] = {
	{
		.name = "listSandboxes", .verb = "list", .route = "GET /api/sandboxes",
		.summary = "List the plugin's sandboxes",
		.takes = SCHEMA(NULL, OPTIONAL("state", TEXT, .choices = STATES)),
		.gives = { .type = FIELD_OBJECT_LIST,
			   .schema = SCHEMA("Sandbox", SANDBOX_FIELDS(STATES)) },
		.run = list, .flags = OPERATION_READS_ONLY,
	},
	{
		.name = "create", .verb = "create", .route = "POST /api/sandboxes",
		.summary = "Create a sandbox on the server's base",
		.description = "Besides name and ttl_ms it takes what a manifest may say. That "
			       "goes on top of the server's policy, and can only narrow it.",
		.takes = &new_sandbox,
		.gives = SANDBOX_ID,
		.run = create, .flags = OPERATION_CREATES | OPERATION_TAKES_OPTIONS,
	},
	{
		.name = "inspect", .verb = "inspect", .route = "GET /api/sandboxes/{id}",
		.gives = AN_OBJECT(SCHEMA("SandboxDetails", SANDBOX_FIELDS(STATES),
			REQUIRED("policy", OBJECT), NULLABLE("changes", OBJECT))),
		.run = inspect, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "destroy", .route = "DELETE /api/sandboxes/{id}",
		.summary = "Remove a sandbox, with any work in it",
		.gives = AN_OBJECT(SCHEMA(NULL, REQUIRED("destroyed", SWITCH))),
		.run = destroy,
	},
	{
		.name = "log", .verb = "log", .route = "GET /api/sandboxes/{id}/log",
		.takes = SCHEMA(NULL, OPTIONAL("cursor", TEXT, .help = "From an earlier reply.")),
		.gives = AN_OBJECT(SCHEMA("Log",
			REQUIRED("entries", OBJECT_LIST, .schema = SCHEMA(NULL, DENIAL_FIELDS,
				REQUIRED("count", NUMBER), REQUIRED("first_ms", NUMBER),
				REQUIRED("last_ms", NUMBER))),
			REQUIRED("cursor", TEXT,
				 .help = "Pass it next time to get only what is new."))),
		.run = list_denials, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "log_allowed", .route = "GET /api/sandboxes/{id}/log/allowed",
		.summary = "List the hosts that a sandbox has reached",
		.gives = AN_OBJECT(SCHEMA("Traffic",
			REQUIRED("entries", OBJECT_LIST, .schema = SCHEMA(NULL,
				REQUIRED("target", TEXT), REQUIRED("count", NUMBER),
				REQUIRED("sent_bytes", NUMBER), REQUIRED("received_bytes", NUMBER),
				REQUIRED("first_ms", NUMBER), REQUIRED("last_ms", NUMBER))))),
		.run = list_traffic, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "fork", .verb = "fork", .route = "POST /api/sandboxes/{id}/fork",
		.summary = "Copy a sandbox",
		.description = "The options go on top of the origin's policy, and can only narrow "
			       "it.",
		.takes = &new_fork,
		.gives = SANDBOX_ID,
		.run = fork_sandbox,
		.flags = OPERATION_OPENS_SANDBOX | OPERATION_CREATES | OPERATION_TAKES_OPTIONS,
	},
	{
		.name = "stop", .route = "POST /api/sandboxes/{id}/stop",
		.summary = "End every command, and keep the sandbox",
		.gives = SANDBOX_ID,
		.run = stop, .flags = OPERATION_OPENS_SANDBOX | OPERATION_SHOWS_NOTHING,
	},
	{
		.name = "listTrash", .route = "GET /api/trash",
		.summary = "List the plugin's sandboxes in the trash",
		.gives = { .type = FIELD_OBJECT_LIST, .schema = SCHEMA("TrashedSandbox",
			SANDBOX_FIELDS("trashed"), REQUIRED("trashed_at_ms", NUMBER),
			REQUIRED("work", SWITCH),
			REQUIRED("changes", TEXT_LIST, .help = "Their topmost paths."),
			REQUIRED("ignored", TEXT_LIST, .help = "Its topmost paths.")) },
		.run = list_trash, .flags = OPERATION_READS_ONLY,
	},
	{
		.name = "recover", .route = "POST /api/sandboxes/{id}/recover",
		.summary = "Bring a sandbox back from the trash, to stay until it is destroyed",
		.gives = SANDBOX_ID,
		.run = recover,
	},
	{
		.name = "sweep", .verb = "sweep", .route = "POST /api/sweep",
		.summary = "Remove the plugin's expired and orphaned sandboxes",
		.takes = SCHEMA(NULL, OPTIONAL("dry_run", SWITCH), OPTIONAL("older_than_ms", NUMBER,
			.help = "Also those without work that were unused this long.")),
		.gives = AN_OBJECT(SCHEMA("Sweep", REQUIRED("dry_run", SWITCH), SWEPT("removed"),
					  SWEPT("trimmed"), SWEPT("kept"),
					  SWEPT("failed"))),
		.run = sweep,
	},
	{ 0 },
};
/* clang-format on */
