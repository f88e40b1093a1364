/* Sorting lines into requests and notifications, and answering those that need no sandbox. */
#include "tools/mcp/protocol.h"

#include "common/text.h"

enum {
	/* The replies to a batch are all held until its last one is there. */
	BATCH_MAX_ENTRIES = 100,
};

/*
 * Newest first. For a server that has only tools, the newer ones add only optional fields. Batches
 * are a must in 2025-03-26 alone, and do no harm in the others.
 */
static const char *const revisions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

static const char instructions[] =
	"These tools work in one sandbox: a copy-on-write view of the user's project, with a "
	"private home and /tmp. Changes last from call to call, and reach the real project only "
	"when the user applies them with sbxctl. Paths start at the workspace's root.";

json_t *rpc_result(json_t *id, json_t *result)
{
	return json_pack("{s:s, s:O?, s:o}", "jsonrpc", "2.0", "id", id, "result", result);
}

json_t *rpc_error(json_t *id, enum rpc_error code, const char *message)
{
	return json_pack("{s:s, s:O?, s:{s:i, s:o}}", "jsonrpc", "2.0", "id", id, "error", "code",
			 (int)code, "message", json_text(message));
}

static void answer(struct rpc_message *message, json_t *reply)
{
	message->kind = MESSAGE_ANSWERED;
	message->reply = reply;
}

static void refuse(struct rpc_message *message, enum rpc_error code, const char *why)
{
	answer(message, rpc_error(message->id, code, why));
}

/* Unlike strcmp(), it is not misled by a NUL in @value. */
static bool is_word(const json_t *value, const char *word)
{
	return json_is_string(value) && json_string_length(value) == strlen(word) &&
	       streq(json_string_value(value), word);
}

static void on_initialize(struct rpc_message *message, const json_t *params)
{
	const char *revision = revisions[0];

	for (size_t i = 0; i < ARRAY_SIZE(revisions); i++)
		if (is_word(json_object_get(params, "protocolVersion"), revisions[i]))
			revision = revisions[i];

	json_t *result = json_pack("{s:s, s:{s:{}}, s:{s:s, s:s}, s:s}", "protocolVersion",
				   revision, "capabilities", "tools", "serverInfo", "name", "sbx",
				   "version", sbx_version(), "instructions", instructions);
	answer(message, rpc_result(message->id, result));
}

static void on_ping(struct rpc_message *message, const json_t *params)
{
	(void)params;
	answer(message, rpc_result(message->id, json_object()));
}

static void on_list(struct rpc_message *message, const json_t *params)
{
	(void)params;
	answer(message, rpc_result(message->id, json_pack("{s:o}", "tools", tools_describe())));
}

static void on_call(struct rpc_message *message, const json_t *params)
{
	json_t *arguments = json_object_get(params, "arguments");

	for (const struct tool *tool = tools; tool->name; tool++)
		if (is_word(json_object_get(params, "name"), tool->name))
			message->tool = tool;

	if (!message->tool) {
		refuse(message, RPC_INVALID_PARAMS, "no such tool; tools/list names them");
	} else if (arguments && !json_is_null(arguments) && !json_is_object(arguments)) {
		refuse(message, RPC_INVALID_PARAMS, "'arguments' must be an object");
	} else {
		message->kind = MESSAGE_CALL;
		message->arguments =
			json_is_object(arguments) ? json_incref(arguments) : json_object();
	}
}

static void read_request(struct rpc_message *message, const json_t *method, const json_t *params)
{
	static const struct {
		const char *name;
		void (*handle)(struct rpc_message *message, const json_t *params);
	} methods[] = {
		{ "initialize", on_initialize },
		{ "ping", on_ping },
		{ "tools/list", on_list },
		{ "tools/call", on_call },
	};

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		if (is_word(method, methods[i].name)) {
			methods[i].handle(message, params);
			return;
		}
	}
	refuse(message, RPC_METHOD_NOT_FOUND, "no such method; this server has only tools");
}

void rpc_message_read_entry(const json_t *entry, struct rpc_message *out)
{
	const json_t *method = json_object_get(entry, "method");
	const json_t *params = json_object_get(entry, "params");
	json_t *id = json_object_get(entry, "id");

	/* A response. We ask nothing, and answering it could start a loop. */
	if (!method && (json_object_get(entry, "result") || json_object_get(entry, "error")))
		return;

	if (json_is_string(id) || json_is_number(id))
		out->id = json_incref(id);

	if (!is_word(json_object_get(entry, "jsonrpc"), "2.0") || !json_is_string(method) ||
	    (id && !out->id)) {
		refuse(out, RPC_INVALID_REQUEST,
		       "a request is one object with \"jsonrpc\": \"2.0\", a method, and a string "
		       "or a number as its id");
	} else if (id) {
		read_request(out, method, params);
	} else if (is_word(method, "notifications/cancelled")) {
		out->kind = MESSAGE_CANCEL;
		out->id = json_incref(json_object_get(params, "requestId"));
	}
}

static void read_batch(json_t *entries, struct rpc_message *out)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	if (json_array_size(entries) == 0 || json_array_size(entries) > BATCH_MAX_ENTRIES) {
		error_set(&err, -EINVAL, "a batch holds 1 to %d messages", BATCH_MAX_ENTRIES);
		refuse(out, RPC_INVALID_REQUEST, sbx_error_message(&err));
		return;
	}
	out->kind = MESSAGE_BATCH;
	out->entries = json_incref(entries);
}

void rpc_message_read(const char *line, size_t size, struct rpc_message *out)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	_cleanup_json_ json_t *json = NULL;
	size_t blanks = 0;

	while (blanks < size &&
	       (line[blanks] == ' ' || line[blanks] == '\t' || line[blanks] == '\r'))
		blanks++;
	if (blanks == size)
		return;

	if (fields_parse(line, size, &json, &err) < 0)
		refuse(out, RPC_PARSE_ERROR, sbx_error_message(&err));
	else if (json_is_array(json))
		read_batch(json, out);
	else
		rpc_message_read_entry(json, out);
}

void rpc_message_refuse_oversized(struct rpc_message *out)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	error_set(&err, -E2BIG, "a line is over %d MiB; send less at a time",
		  REQUEST_MAX_BYTES >> 20);
	refuse(out, RPC_INVALID_REQUEST, sbx_error_message(&err));
}

void rpc_message_clear(struct rpc_message *message)
{
	json_decref(message->reply);
	json_decref(message->id);
	json_decref(message->arguments);
	json_decref(message->entries);
	*message = (struct rpc_message){ 0 };
}
