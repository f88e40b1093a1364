/* Describing an operation, and what happens before and after its function runs. */
#include "tools/operations/operation.h"

#include <ctype.h>

#include "tools/sbxctl/verbs/table.h"

const struct operation *operation_at(size_t index)
{
	static const struct operation *const parts[] = {
		command_operations, job_operations,    sandbox_operations,
		file_operations,    search_operations, change_operations,
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		for (const struct operation *row = parts[i]; row->name; row++)
			if (index-- == 0)
				return row;
	return NULL;
}

static json_t *capitalized(const char *help, const char *suffix)
{
	return json_sprintf("%c%s%s", toupper((unsigned char)help[0]), help + 1, suffix);
}

json_t *operation_summary(const struct operation *operation)
{
	const struct verb *verb;

	if (operation->summary)
		return json_string(operation->summary);
	return verb_find(operation->verb, &verb, NULL) < 0 ? NULL : capitalized(verb->summary, "");
}

const struct field *operation_fields(const struct operation *operation)
{
	static const struct field none[] = { { 0 } };

	return operation->takes ? operation->takes->fields : none;
}

json_t *operation_arguments_schema(const struct operation *operation, const struct field *fields)
{
	_cleanup_json_ json_t *schema = fields_request_schema(fields);
	const struct verb *verb;
	struct verb_option option;
	const char *key;
	json_t *property;

	if (!operation->verb || verb_find(operation->verb, &verb, NULL) < 0)
		return TAKE_PTR(schema);

	json_object_foreach(json_object_get(schema, "properties"), key, property)
		for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);)
			if (key_spells_option(key, option.info.name) &&
			    json_object_update_missing_new(
				    property, json_pack("{s:o}", "description",
							capitalized(option.info.help, "."))) < 0)
				return NULL;
	return TAKE_PTR(schema);
}

int operation_check_allowed(const struct operation *operation, const struct service *service,
			    struct sbx_error *err)
{
	if ((operation->flags & OPERATION_WRITES_BASE) &&
	    !service->arguments->flags[FLAG_ALLOW_APPLY])
		return error_set(err, -EPERM,
				 "this server does not write to a base; start it with "
				 "--allow-apply, or use sbxctl");
	return 0;
}

static int open_and_run(const struct operation *operation, struct call *call, struct sbx_error *err)
{
	if (operation->flags & OPERATION_OPENS_SANDBOX) {
		const char *ref = call->ref ? call->ref : field_text(call->arguments, "sandbox");

		bool shows = !(operation->flags & OPERATION_SHOWS_NOTHING);
		int r = service_open_sandbox(call->service, ref, shows, &call->shared, err);
		if (r < 0)
			return r;
		call->sandbox = call->shared->sandbox;
	}

	int r = operation->run(call, err);
	if (r < 0 || !call->report)
		return r;
	return call_return(call, json_from_report(TAKE_PTR(call->report)), err);
}

int operation_run(const struct operation *operation, struct call *call, struct sbx_error *err)
{
	const struct field *fields = operation_fields(operation);

	int r = operation_check_allowed(operation, call->service, err);
	if (r >= 0)
		r = operation->flags & OPERATION_TAKES_OPTIONS
			    ? fields_check_known(fields, call->arguments, err)
			    : fields_check(fields, call->arguments, err);
	if (r < 0)
		return r;

	if (operation->output == OUTPUT_NONE)
		call->sink = (struct output_sink){ 0 };
	pthread_setspecific(call->service->notices, &call->notices);
	r = open_and_run(operation, call, err);
	pthread_setspecific(call->service->notices, NULL);
	return r;
}

void call_clear(struct call *call)
{
	shared_sandbox_unref(call->shared);
	json_decref(call->result);
	free(call->report);
	sbx_changes_free(call->changes);
	strv_clear(&call->notices);
}

int64_t call_checkpoint(const struct call *call, const char *name)
{
	if (!json_is_number(json_object_get(call->arguments, name)))
		return SBX_NO_CHECKPOINT;
	return (int64_t)field_number(call->arguments, name);
}

int call_return(struct call *call, json_t *result, struct sbx_error *err)
{
	call->result = result;
	return result ? 0 : error_oom(err);
}
