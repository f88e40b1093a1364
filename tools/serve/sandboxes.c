/* The routes that make, describe and remove sandboxes. */
#include <inttypes.h>
#include <string.h>

#include "common/units.h"
#include "tools/cli/handles.h"
#include "tools/serve/handlers.h"

int handle_list(struct call *call, struct sbx_error *err)
{
	char *report;
	int r = sbx_list(call->service->sbx, NULL, field_text(call->fields, "state"), &report, err);

	return r < 0 ? r : reply_report(&call->reply, report, err);
}

/* What is not one of the route's own fields is policy, which may say what a manifest may. */
static int add_requested_policy(const struct call *call, struct sbx_options *options,
				struct sbx_error *err)
{
	_cleanup_json_ json_t *policy = json_copy(call->fields);
	_cleanup_free_ char *text = NULL;
	const char *key;
	json_t *value;

	json_object_foreach(call->fields, key, value)
		if (json_is_null(value))
			json_object_del(policy, key);
	json_object_del(policy, "name");
	json_object_del(policy, "ttl_ms");
	if (call->ref)
		json_object_del(policy, "clean");

	int r = shell_check_env(&call->service->shell, json_object_get(policy, "env"), err);
	if (r >= 0)
		r = json_to_text(policy, &text, err);
	return r < 0 ? r : sbx_options_add_request(options, text, strlen(text), err);
}

/* Takes @sandbox. */
static int reply_created(struct call *call, struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	json_t *json = json_pack("{s:s}", "id", sbx_sandbox_id(sandbox));

	sbx_sandbox_close(sandbox);
	call->reply.status = HTTP_STATUS_CREATED;
	return reply_json(&call->reply, json, err);
}

int handle_create(struct call *call, struct sbx_error *err)
{
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;
	struct sbx_sandbox *sandbox = NULL;

	int r = sbx_options_copy(call->service->arguments->options, &options, err);
	if (r >= 0)
		r = add_requested_policy(call, options, err);
	if (r >= 0)
		r = sbx_create(call->service->sbx, options, field_text(call->fields, "name"),
			       field_counting(call->fields, "ttl_ms"), 0, &sandbox, err);
	return r < 0 ? r : reply_created(call, sandbox, err);
}

int handle_fork(struct call *call, struct sbx_error *err)
{
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;
	_cleanup_lease_ struct lease *origin = NULL;
	unsigned flags = field_switch(call->fields, "clean") ? SBX_CREATE_CLEAN : 0;
	struct sbx_sandbox *sandbox = NULL;

	int r = service_lease(call->service, call->ref, &origin, err);
	if (r >= 0)
		r = sbx_options_new(&options, err);
	if (r >= 0)
		r = add_requested_policy(call, options, err);
	if (r >= 0)
		r = sbx_fork(origin->sandbox, options, field_text(call->fields, "name"),
			     field_counting(call->fields, "ttl_ms"), flags, &sandbox, err);
	return r < 0 ? r : reply_created(call, sandbox, err);
}

int handle_inspect(struct call *call, struct sbx_error *err)
{
	_cleanup_lease_ struct lease *lease = NULL;
	char *report = NULL;

	int r = service_lease(call->service, call->ref, &lease, err);
	if (r >= 0)
		r = sbx_inspect(lease->sandbox, &report, err);
	return r < 0 ? r : reply_report(&call->reply, report, err);
}

/* The cursor travels as text, since a JavaScript number would round it. */
int handle_log(struct call *call, struct sbx_error *err)
{
	_cleanup_lease_ struct lease *lease = NULL;
	const char *given = field_text(call->fields, "cursor");
	uint64_t cursor = 0;
	char *report = NULL;

	if (given && parse_count(given, 0, INT64_MAX, &cursor, NULL) < 0)
		return error_set(err, -EINVAL, "'cursor' must be one that an earlier reply gave");

	int r = service_lease(call->service, call->ref, &lease, err);
	if (r >= 0)
		r = sbx_log(lease->sandbox, &cursor, &report, err);
	if (r < 0)
		return r;
	return reply_json(&call->reply,
			  json_pack("{s:o, s:o}", "entries", report_to_json(report), "cursor",
				    json_sprintf("%" PRIu64, cursor)),
			  err);
}

int handle_stop(struct call *call, struct sbx_error *err)
{
	_cleanup_lease_ struct lease *lease = NULL;

	int r = service_lease(call->service, call->ref, &lease, err);
	if (r >= 0)
		r = sbx_stop(lease->sandbox, err);
	if (r < 0)
		return r;
	return reply_json(&call->reply, json_pack("{s:s}", "id", sbx_sandbox_id(lease->sandbox)),
			  err);
}

/* Unlike the verb, it calls what is gone a 404: another plugin's sandbox must look the same. */
int handle_destroy(struct call *call, struct sbx_error *err)
{
	int r = sbx_destroy(call->service->sbx, call->ref, err);

	if (r < 0)
		return r;
	if (r == 0)
		return error_set(err, -ENOENT, "no sandbox '%s'; GET /api/sandboxes lists them",
				 call->ref);
	return reply_json(&call->reply, json_pack("{s:b}", "destroyed", true), err);
}

int handle_sweep(struct call *call, struct sbx_error *err)
{
	unsigned flags = field_switch(call->fields, "dry_run") ? SBX_SWEEP_DRY_RUN : 0;
	char *report;

	if (json_is_number(json_object_get(call->fields, "older_than_ms")))
		flags |= SBX_SWEEP_OLDER_THAN;

	int r = sbx_sweep(call->service->sbx, flags, field_counting(call->fields, "older_than_ms"),
			  &report, err);
	return r < 0 ? r : reply_report(&call->reply, report, err);
}
