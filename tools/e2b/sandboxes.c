/* The REST routes that make a sandbox, and those that act on one. */
#include <sys/param.h>

#include "common/clock.h"
#include "common/platform.h"
#include "common/text.h"
#include "tools/e2b/processes.h"

/* Clients choose what to send by this version of E2B's own daemon. */
#define ENVD_VERSION "0.6.4"

enum {
	DEFAULT_TIMEOUT_S = 300,
	TOKEN_BYTES = 24,
	MAX_FORKS = 100,
	/* A client makes a sandbox in order to use it, and has no place for a notice. */
	CREATE_FLAGS = SBX_CREATE_WARM | SBX_CREATE_QUIET,
};

static json_t *json_time(json_int_t ms)
{
	time_t seconds = (time_t)(ms / 1000);
	char text[sizeof("-2147483648-12-31T23:59:59")];
	struct tm parts;

	if (!gmtime_r(&seconds, &parts) || !strftime(text, sizeof(text), "%FT%T", &parts))
		return json_null();
	return json_sprintf("%s.%03dZ", text, (int)(ms % 1000));
}

json_t *sandbox_describe(const char *id, const struct record *record)
{
	/* clang-format off */
	return json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:o, s:s, s:O, s:i, s:I, s:I, s:{s:s, s:b}}",
		"sandboxID", id, "templateID", record->template, "alias", record->template,
		"clientID", "sbx", "envdVersion", ENVD_VERSION,
		"startedAt", json_time(record->started_ms), "endAt", json_time(record->end_ms),
		"state", record->paused ? "paused" : "running", "metadata", record->metadata,
		"cpuCount", (int)sysconf(_SC_NPROCESSORS_ONLN),
		"memoryMB", record->size.memory_mib, "diskSizeMB", record->size.disk_mib,
		"lifecycle", "onTimeout", record->auto_pause ? "pause" : "kill",
			     "autoResume", record->auto_resume);
	/* clang-format on */
}

static json_t *describe_with_token(const char *id, const struct record *record)
{
	json_t *json = sandbox_describe(id, record);

	if (json_object_set_new(json, "envdAccessToken", json_string(record->token)) == 0)
		return json;
	json_decref(json);
	return NULL;
}

static int read_timeout(const json_t *message, const char *name, json_int_t *ret_ms,
			struct sbx_error *err)
{
	uint64_t seconds = field_number_or(message, name, DEFAULT_TIMEOUT_S);

	if (seconds > INT32_MAX)
		return error_set(err, -EINVAL, "'%s' is over %d seconds", name, INT32_MAX);
	*ret_ms = (json_int_t)seconds * 1000;
	return 0;
}

/* Gives the new @sandbox a token and a record like @model, or else removes it. */
static int give_record(struct e2b_call *call, struct sbx_sandbox *sandbox,
		       const struct record *model, json_t **ret, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer token = { 0 };
	struct record record = *model;
	uint8_t bytes[TOKEN_BYTES];

	int r = random_bytes(bytes, sizeof(bytes));
	for (size_t i = 0; r >= 0 && i < sizeof(bytes); i++)
		r = buffer_printf(&token, "%02x", bytes[i]);
	if (r < 0)
		r = error_errno(err, r, "cannot make an access token");

	record.token = token.data;
	record.paused = false;
	record.started_ms = (json_int_t)wall_ms();
	record.end_ms = record.started_ms + record.timeout_ms;
	if (r >= 0)
		r = check_network(sandbox, call->message, err);
	if (r >= 0)
		r = record_save(sandbox, &record, err);
	if (r < 0) {
		sbx_dispose(sandbox, 0, NULL);
		return r;
	}

	expiry_schedule(call->e2b, (uint64_t)record.end_ms);
	*ret = describe_with_token(sbx_sandbox_id(sandbox), &record);
	return 0;
}

static int make_from_template(struct e2b_call *call, struct record *record,
			      struct sbx_sandbox **ret, struct sbx_error *err)
{
	const struct template *template = template_find(call->e2b, record->template);
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *snapshot = NULL;
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;

	int r = template ? sbx_options_copy(template->options, &options, err)
			 : sbx_options_new(&options, err);
	if (r >= 0)
		r = options_from_message(call->e2b, call->message, options, err);
	if (r >= 0 && template) {
		record->size = template->size;
		return sbx_create(call->e2b->service->sbx, options, NULL, 0, CREATE_FLAGS, ret,
				  err);
	}

	if (r >= 0)
		r = snapshot_open(call->e2b, record->template, &snapshot, &record->size, err);
	return r < 0 ? r : sbx_fork(snapshot, options, NULL, 0, CREATE_FLAGS, ret, err);
}

static int create(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;
	json_t *metadata = json_object_get(call->message, "metadata"), *resume, *reply;
	_cleanup_json_ json_t *none = json_object();
	struct record record = {
		.template = field_text(call->message, "templateID"),
		.metadata = json_is_object(metadata) ? metadata : none,
		.auto_pause = field_switch(call->message, "autoPause"),
	};

	if (record.auto_pause && field_switch(call->message, "autoPauseMemory"))
		return error_set(err, -ENOTSUP,
				 "sbx cannot keep processes across a pause; leave keepMemory out");

	int r = read_member(call->message, "autoResume", FIELDS(OPTIONAL("enabled", SWITCH)),
			    &resume, err);
	record.auto_resume = field_switch(resume, "enabled");
	if (r >= 0)
		r = read_timeout(call->message, "timeout", &record.timeout_ms, err);
	if (r >= 0)
		r = make_from_template(call, &record, &sandbox, err);
	if (r >= 0)
		r = give_record(call, sandbox, &record, &reply, err);
	return r < 0 ? r : call_reply(call, HTTP_STATUS_CREATED, reply, err);
}

/* NULL without memory. */
static json_t *fork_once(struct e2b_call *call)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *copy = NULL;
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	json_t *described;

	if (sbx_fork(call->sandbox, NULL, NULL, 0, 0, &copy, &err) < 0 ||
	    give_record(call, copy, &call->record, &described, &err) < 0)
		return json_pack("{s:o}", "error", rest_error(&err));
	return json_pack("{s:o}", "sandbox", described);
}

static int fork_sandbox(struct e2b_call *call, struct sbx_error *err)
{
	uint64_t count = field_number_or(call->message, "count", 1);
	_cleanup_json_ json_t *results = json_array();

	if (count < 1 || count > MAX_FORKS)
		return error_set(err, -EINVAL, "'count' must be from 1 to %d", MAX_FORKS);

	int r = read_timeout(call->message, "timeout", &call->record.timeout_ms, err);
	for (; r >= 0 && count > 0 && !call->request->cancellation.requested; count--)
		if (json_array_append_new(results, fork_once(call)) < 0)
			r = error_oom(err);
	return r < 0 ? r : call_reply(call, HTTP_STATUS_CREATED, TAKE_PTR(results), err);
}

enum change {
	CHANGE_SET_END,
	CHANGE_RUN, /* until the new end at least */
	CHANGE_PAUSE,
};

/* Returns whether the sandbox was paused. */
static int change_record(struct e2b_call *call, enum change change, json_int_t timeout_ms,
			 struct sbx_error *err)
{
	json_int_t end_ms = (json_int_t)wall_ms() + timeout_ms;
	struct record *record = &call->record;

	pthread_mutex_lock(&call->e2b->records);
	int r = record_load(call->sandbox, record, err);
	bool was_paused = record->paused;

	if (r >= 0 && expiry_has_passed(call->e2b, call->id, record))
		r = error_set(err, -ENOENT, "sandbox %s has reached its timeout", call->id);
	if (change == CHANGE_SET_END ||
	    (change == CHANGE_RUN && (was_paused || end_ms > record->end_ms))) {
		record->end_ms = end_ms;
		record->timeout_ms = timeout_ms;
	}
	if (change != CHANGE_SET_END)
		record->paused = change == CHANGE_PAUSE;
	if (r >= 0)
		r = record_save(call->sandbox, record, err);
	pthread_mutex_unlock(&call->e2b->records);
	if (r < 0)
		return r;

	if (!record->paused)
		expiry_schedule(call->e2b, (uint64_t)record->end_ms);
	return was_paused;
}

int sandbox_wake(struct e2b_call *call, struct sbx_error *err)
{
	json_int_t timeout_ms = MAX(call->record.timeout_ms, (json_int_t)DEFAULT_TIMEOUT_S * 1000);

	return change_record(call, CHANGE_RUN, timeout_ms, err);
}

static int connect_sandbox(struct e2b_call *call, struct sbx_error *err)
{
	json_int_t timeout_ms;

	int r = read_timeout(call->message, "timeout", &timeout_ms, err);
	if (r >= 0)
		r = change_record(call, CHANGE_RUN, timeout_ms, err);
	if (r < 0)
		return r;
	return call_reply(call, r ? HTTP_STATUS_CREATED : HTTP_STATUS_OK,
			  describe_with_token(call->id, &call->record), err);
}

static int set_timeout(struct e2b_call *call, struct sbx_error *err)
{
	json_int_t timeout_ms;

	call->request->reply.status = HTTP_STATUS_NO_CONTENT;

	int r = read_timeout(call->message, "timeout", &timeout_ms, err);
	return r < 0 ? r : change_record(call, CHANGE_SET_END, timeout_ms, err);
}

/* Whether anything but sbx-files runs, be it a command or what one has left behind. */
static int has_processes(struct e2b_call *call, struct sbx_error *err)
{
	char *report;

	if (processes_exist(call->e2b->processes, call->id))
		return true;

	int r = sbx_inspect(call->sandbox, &report, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *details = json_from_report(report);
	const json_t *processes = json_object_get(details, "processes");
	for (size_t i = 0; i < json_array_size(processes); i++) {
		const json_t *argv = json_object_get(json_array_get(processes, i), "argv");

		if (!streq(json_string_value(json_array_get(argv, 0)) ?: "", SBX_PROGRAM_PATH))
			return true;
	}
	return details ? false : error_oom(err);
}

static int pause_sandbox(struct e2b_call *call, struct sbx_error *err)
{
	bool keeps_memory = !json_is_false(json_object_get(call->message, "memory"));

	int r = keeps_memory ? has_processes(call, err) : false;
	if (r > 0)
		return error_set(err, -ENOTSUP,
				 "sbx cannot pause a process, and sandbox %s has some; end them "
				 "first, or pause with keepMemory false, which does",
				 call->id);

	if (r == 0)
		r = change_record(call, CHANGE_PAUSE, 0, err);
	if (r != 0)
		return r < 0 ? r
			     : error_set(err, -EEXIST, "sandbox %s is paused already", call->id);

	call->request->reply.status = HTTP_STATUS_NO_CONTENT;
	processes_forget(call->e2b->processes, call->id, NOT_RUNNING);
	return sbx_stop(call->sandbox, err);
}

static int show(struct e2b_call *call, struct sbx_error *err)
{
	return call_reply(call, HTTP_STATUS_OK, describe_with_token(call->id, &call->record), err);
}

/* Paused first, so that whoever's request is cut finds that the sandbox does not run. */
static int kill_sandbox(struct e2b_call *call, struct sbx_error *err)
{
	call->request->reply.status = HTTP_STATUS_NO_CONTENT;
	call->record.auto_resume = false;
	call->record.paused = true;
	record_save(call->sandbox, &call->record, NULL);
	processes_forget(call->e2b->processes, call->id, SANDBOX_KILLED);
	return sbx_destroy(call->e2b->service->sbx, call->id, err);
}

static int report_health(struct e2b_call *call, struct sbx_error *err)
{
	(void)err;
	call->request->reply.status = HTTP_STATUS_NO_CONTENT;
	return 0;
}

/* clang-format off */
#define TIMEOUT OPTIONAL("timeout", NUMBER)
#define CREATE_FIELDS FIELDS(REQUIRED("templateID", TEXT), TIMEOUT, \
	OPTIONAL("metadata", TEXT_MAP), OPTIONAL("envVars", TEXT_MAP), \
	OPTIONAL("autoPause", SWITCH), OPTIONAL("autoPauseMemory", SWITCH), \
	OPTIONAL("allow_internet_access", SWITCH))
#define ONE(verb, function, ...) \
	{ "POST", verb, function, ROUTE_OPENS_SANDBOX, .takes = FIELDS(__VA_ARGS__) }

const struct e2b_route sandbox_routes[] = {
	{ "POST", "/sandboxes", create, .takes = CREATE_FIELDS },
	{ "POST", "/v2/sandboxes", create, .takes = CREATE_FIELDS },
	{ "GET", "/sandboxes/{id}", show, .flags = ROUTE_OPENS_SANDBOX },
	{ "DELETE", "/sandboxes/{id}", kill_sandbox, .flags = ROUTE_OPENS_SANDBOX },
	ONE("/sandboxes/{id}/connect", connect_sandbox, TIMEOUT),
	ONE("/v2/sandboxes/{id}/connect", connect_sandbox, TIMEOUT),
	ONE("/sandboxes/{id}/resume", connect_sandbox, TIMEOUT),
	ONE("/sandboxes/{id}/timeout", set_timeout, REQUIRED("timeout", NUMBER)),
	ONE("/sandboxes/{id}/pause", pause_sandbox, OPTIONAL("memory", SWITCH)),
	ONE("/sandboxes/{id}/fork", fork_sandbox, TIMEOUT, OPTIONAL("count", NUMBER)),
	{ "GET", "/health", report_health, .flags = ROUTE_INSIDE },
	{ 0 },
};
/* clang-format on */
