/*
 * Sorting lines into requests and notifications, and answering those that need no sandbox.
 *
 * A client of the older revisions opens with initialize. One of a stateless revision names it in
 * the _meta of every request. So each request shows its own kind, and nothing is remembered.
 */
#include "tools/mcp/protocol.h"

#include "common/text.h"

#define META_KEY(name) "io.modelcontextprotocol/" name

enum {
	/* The replies to a batch are all held until its last one is there. */
	BATCH_MAX_ENTRIES = 100,
};

/* Which revisions have a method. */
enum availability {
	IN_ALL,
	IN_OLDER,
	IN_STATELESS,
};

static const char stateless_revision[] = "2026-07-28";

/*
 * Those that initialize can agree on, newest first. For a server that has only tools, the newer
 * ones add only optional fields. Batches are a must in 2025-03-26 alone, and do no harm in the
 * others.
 */
static const char *const revisions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

static const char instructions[] =
	"These tools work in one sandbox: a copy-on-write view of the user's project, with a "
	"private home and /tmp. Changes last from call to call, and reach the real project only "
	"when the user applies them with sbxctl. Paths start at the workspace's root. Each "
	"step is saved: history lists them, and rollback takes one back, whatever wrote it.";

static json_t *describe_server(void)
{
	return json_pack("{s:s, s:s}", "name", "sbx", "version", sbx_version());
}

static json_t *list_revisions(void)
{
	_cleanup_json_ json_t *list = json_pack("[s]", stateless_revision);

	for (size_t i = 0; i < ARRAY_SIZE(revisions); i++)
		if (json_array_append_new(list, json_string(revisions[i])) < 0)
			return NULL;
	return TAKE_PTR(list);
}

/* Takes both. NULL without memory. */
static json_t *merge(json_t *object, json_t *more)
{
	if (json_object_update_new(object, more) >= 0)
		return object;
	json_decref(object);
	return NULL;
}

json_t *rpc_result(const struct rpc_message *request, json_t *result)
{
	if (request->stateless)
		result =
			merge(result, json_pack("{s:s, s:{s:o}}", "resultType", "complete", "_meta",
						META_KEY("serverInfo"), describe_server()));
	return json_pack("{s:s, s:O, s:o}", "jsonrpc", "2.0", "id", request->id, "result", result);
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

static void refuse_revision(struct rpc_message *message, json_t *asked)
{
	_cleanup_json_ json_t *reply = rpc_error(message->id, RPC_UNSUPPORTED_REVISION,
						 "no such revision here; use a supported one");
	json_t *data = json_pack("{s:o, s:O}", "supported", list_revisions(), "requested", asked);
	int r = json_object_set_new(json_object_get(reply, "error"), "data", data);

	answer(message, r < 0 ? NULL : TAKE_PTR(reply));
}

/* Tells the client to cache nothing: asking again is cheap, and an upgrade changes the answer. */
static void answer_cacheable(struct rpc_message *message, json_t *result)
{
	if (message->stateless)
		result = merge(result, json_pack("{s:i, s:s}", "ttlMs", 0, "cacheScope", "public"));
	answer(message, rpc_result(message, result));
}

/* Unlike strcmp(), it is not misled by a NUL in @value. */
static bool is_word(const json_t *value, const char *word)
{
	return json_is_string(value) && json_string_length(value) == strlen(word) &&
	       streq(json_string_value(value), word);
}

/* NULL unless initialize can agree on @asked. */
static const char *find_revision(const json_t *asked)
{
	for (size_t i = 0; i < ARRAY_SIZE(revisions); i++)
		if (is_word(asked, revisions[i]))
			return revisions[i];
	return NULL;
}

static void on_initialize(struct rpc_message *message, const json_t *params)
{
	const char *revision = find_revision(json_object_get(params, "protocolVersion"));
	json_t *result = json_pack("{s:s, s:{s:{}}, s:o, s:s}", "protocolVersion",
				   revision ? revision : revisions[0], "capabilities", "tools",
				   "serverInfo", describe_server(), "instructions", instructions);

	answer(message, rpc_result(message, result));
}

static void on_discover(struct rpc_message *message, const json_t *params)
{
	(void)params;
	answer_cacheable(message,
			 json_pack("{s:o, s:{s:{}}, s:s}", "supportedVersions", list_revisions(),
				   "capabilities", "tools", "instructions", instructions));
}

/* The tools never change, so no notification is promised. A result would end the subscription. */
static void on_listen(struct rpc_message *message, const json_t *params)
{
	if (!json_is_object(json_object_get(params, "notifications"))) {
		refuse(message, RPC_INVALID_PARAMS, "'notifications' must be an object");
		return;
	}
	answer(message, json_pack("{s:s, s:s, s:{s:{s:O}, s:{}}}", "jsonrpc", "2.0", "method",
				  "notifications/subscriptions/acknowledged", "params", "_meta",
				  META_KEY("subscriptionId"), message->id, "notifications"));
}

static void on_ping(struct rpc_message *message, const json_t *params)
{
	(void)params;
	answer(message, rpc_result(message, json_object()));
}

static void on_list(struct rpc_message *message, const json_t *params)
{
	(void)params;
	answer_cacheable(message, json_pack("{s:o}", "tools", tools_describe(message->shell)));
}

static void on_call(struct rpc_message *message, const json_t *params)
{
	json_t *arguments = json_object_get(params, "arguments");
	const struct operation *operation;

	for (size_t i = 0; (operation = operation_at(i)); i++)
		if (operation->tool && is_word(json_object_get(params, "name"), operation->tool))
			message->tool = operation;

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

/* Sets message->stateless. False if it has refused @message. */
static bool read_revision(struct rpc_message *message, const json_t *meta, bool batched)
{
	const json_t *capabilities = json_object_get(meta, META_KEY("clientCapabilities"));
	json_t *asked = json_object_get(meta, META_KEY("protocolVersion"));

	if ((!asked && !capabilities) || find_revision(asked))
		return true;

	/* The revision comes first, since another may want other fields. */
	if (!json_is_string(asked))
		refuse(message, RPC_INVALID_PARAMS,
		       "_meta needs a string as '" META_KEY("protocolVersion") "'");
	else if (!is_word(asked, stateless_revision))
		refuse_revision(message, asked);
	else if (!json_is_object(capabilities))
		refuse(message, RPC_INVALID_PARAMS,
		       "_meta needs an object as '" META_KEY("clientCapabilities") "'");
	else if (batched)
		refuse(message, RPC_INVALID_REQUEST,
		       "this revision has no batches; send one request a line");
	else
		message->stateless = true;
	return message->stateless;
}

static void read_request(struct rpc_message *message, const json_t *method, const json_t *params,
			 bool batched)
{
	static const struct {
		const char *name;
		void (*handle)(struct rpc_message *message, const json_t *params);
		enum availability available;
	} methods[] = {
		{ "initialize", on_initialize, IN_OLDER },
		{ "ping", on_ping, IN_OLDER },
		{ "server/discover", on_discover, IN_STATELESS },
		{ "subscriptions/listen", on_listen, IN_STATELESS },
		{ "tools/list", on_list, IN_ALL },
		{ "tools/call", on_call, IN_ALL },
	};
	size_t i = 0;

	/* initialize picks an older revision, whatever its _meta says. */
	if (!is_word(method, "initialize") &&
	    !read_revision(message, json_object_get(params, "_meta"), batched))
		return;

	while (i < ARRAY_SIZE(methods) && !is_word(method, methods[i].name))
		i++;
	if (i == ARRAY_SIZE(methods))
		refuse(message, RPC_METHOD_NOT_FOUND, "no such method; this server has only tools");
	else if (methods[i].available == IN_OLDER && message->stateless)
		refuse(message, RPC_METHOD_NOT_FOUND, "only older revisions have this method");
	else if (methods[i].available == IN_STATELESS && !message->stateless)
		refuse(message, RPC_INVALID_PARAMS,
		       "_meta must name a stateless revision as '" META_KEY("protocolVersion") "'");
	else
		methods[i].handle(message, params);
}

static void read_single(const json_t *entry, bool batched, struct rpc_message *out)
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
		read_request(out, method, params, batched);
	} else if (is_word(method, "notifications/cancelled")) {
		out->kind = MESSAGE_CANCEL;
		out->id = json_incref(json_object_get(params, "requestId"));
	}
}

void rpc_message_read_entry(const json_t *entry, struct rpc_message *out)
{
	read_single(entry, true, out);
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

	int r = fields_parse(line, size, &json, &err);
	if (r < 0)
		refuse(out, r == -E2BIG ? RPC_INVALID_REQUEST : RPC_PARSE_ERROR,
		       sbx_error_message(&err));
	else if (json_is_array(json))
		read_batch(json, out);
	else
		read_single(json, false, out);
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

/* A line that is too long is read to its end all the same, so that the next one is understood. */
size_t lines_feed(struct lines *lines, const char *data, size_t size)
{
	const char *newline = memchr(data, '\n', size);
	size_t text_size = newline ? (size_t)(newline - data) : size;

	if (lines->complete)
		lines_clear(lines);
	if (text_size > lines->limit - lines->line.size)
		lines->too_long = true;
	if (lines->too_long || buffer_append(&lines->line, data, text_size) < 0) {
		lines->too_long = true;
		buffer_clear(&lines->line);
	}
	lines->complete = newline != NULL;
	return text_size + lines->complete;
}

void lines_clear(struct lines *lines)
{
	buffer_clear(&lines->line);
	*lines = (struct lines){ .limit = lines->limit };
}
