/* The verbs that describe, stop and remove sandboxes. */
#include <poll.h>

#include "tools/sbxctl/report.h"
#include "tools/sbxctl/verbs/table.h"

static int list_trash(struct invocation *call, struct sbx_error *err)
{
	static const struct column columns[] = {
		{ "ID", "id" },
		{ "NAME", "name" },
		{ "TRASHED", "trashed_at_ms" },
		{ "EXPIRES", "expires_at_ms" },
		{ "SIZE", "bytes" },
		{ "BASE", "base" },
		{ "CHANGES", "changes" },
		{ "IGNORED", "ignored" },
		{ 0 },
	};
	char *json = NULL;

	int r = sbx_list_trash(call->sbx, flag_value(call, FLAG_PLUGIN), &json, err);
	return r < 0 ? r : report_table(call, json, columns, err);
}

/* Adds to the state of @sandbox that of each session: "running,detached". */
static int add_sessions_to_state(json_t *sandbox)
{
	_cleanup_buffer_ struct buffer state = { 0 };
	const json_t *session;
	size_t index;

	buffer_append_string(&state, report_string(sandbox, "state"));
	json_array_foreach(json_object_get(sandbox, "sessions"), index, session)
		buffer_printf(&state, ",%s", report_string(session, "state"));
	return state.failed ? -1 : json_object_set_new(sandbox, "state", json_string(state.data));
}

static int print_list(struct invocation *call, json_t *list)
{
	static const struct column columns[] = {
		{ "ID", "id" },
		{ "NAME", "name" },
		{ "STATE", "state" },
		{ "CREATED", "created_at_ms" },
		{ "EXPIRES", "expires_at_ms" },
		{ "SIZE", "bytes" },
		{ "CHANGES", "changes" },
		{ "EXIT", "exit_code" },
		{ "BASE", "base" },
		{ "COMMAND", "command" },
		{ 0 },
	};

	for (size_t i = 0; i < json_array_size(list); i++)
		if (add_sessions_to_state(json_array_get(list, i)) < 0)
			return -ENOMEM;
	return format_table(&call->out, columns, list);
}

static int verb_list(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;

	if (has_flag(call, FLAG_TRASH))
		return list_trash(call, err);

	int r = sbx_list(call->sbx, flag_value(call, FLAG_PLUGIN), flag_value(call, FLAG_STATE),
			 &json, err);
	return r < 0 ? r : report_print(call, json, print_list, err);
}

static int print_details(struct invocation *call, json_t *report)
{
	return format_outline(&call->out, report);
}

static int verb_inspect(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;

	int r = sbx_inspect(call->sandbox, &json, err);
	return r < 0 ? r : report_print(call, json, print_details, err);
}

enum {
	FOLLOW_INTERVAL_MS = 200,
};

static int print_denial(struct invocation *call, const json_t *denial, struct sbx_error *err)
{
	static const struct {
		const char *before;
		const char *key;
	} parts[] = { { "  ", "kind" }, { " ", "op" }, { " ", "target" }, { "  rule: ", "rule" } };
	_cleanup_buffer_ struct buffer line = { 0 };

	if (has_flag(call, FLAG_JSON))
		return report_value(call, denial, err);

	json_int_t count = report_integer(denial, "count");
	buffer_append_string(&line, format_time(report_integer(denial, "last_ms")).text);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		buffer_append_string(&line, parts[i].before);
		format_field(&line, denial, parts[i].key);
	}
	if (count > 1)
		buffer_printf(&line, "  (%" JSON_INTEGER_FORMAT " times)", count);
	if (line.failed)
		return error_oom(err);
	output_printf(&call->out, "%s\n", line.data);
	return 0;
}

static int print_new_denials(struct invocation *call, uint64_t *cursor, struct sbx_error *err)
{
	_cleanup_json_ json_t *denials = NULL;
	char *json;

	int r = sbx_log(call->sandbox, cursor, &json, err);
	if (r >= 0 && !(denials = json_from_report(json)))
		return error_oom(err);
	for (size_t i = 0; r >= 0 && i < json_array_size(denials); i++)
		r = print_denial(call, json_array_get(denials, i), err);
	return r < 0 ? r : output_flush(&call->out, err);
}

static int print_traffic(struct invocation *call, struct sbx_error *err)
{
	static const struct column columns[] = {
		{ "HOST", "target" },
		{ "CONNECTIONS", "count" },
		{ "SENT", "sent_bytes" },
		{ "RECEIVED", "received_bytes" },
		{ 0 },
	};
	char *json = NULL;

	int r = sbx_log_allowed(call->sandbox, &json, err);
	return r < 0 ? r : report_table(call, json, columns, err);
}

static int verb_log(struct invocation *call, struct sbx_error *err)
{
	struct pollfd hang_up = { .fd = call->out.fd }; /* ready once our reader has gone */
	uint64_t cursor = 0;

	if (has_flag(call, FLAG_ALLOWED))
		return print_traffic(call, err);

	int r = print_new_denials(call, &cursor, err);
	while (r >= 0 && has_flag(call, FLAG_FOLLOW) &&
	       poll(&hang_up, 1, FOLLOW_INTERVAL_MS) <= 0) {
		r = print_new_denials(call, &cursor, err);
		if (r == -ENOENT)
			return 0;
	}
	return r;
}

static int verb_allow(struct invocation *call, struct sbx_error *err)
{
	return sbx_allow(call->sandbox, strv_items(&call->arguments.operands) + 1,
			 flag_bits(call, FLAG_DISALLOW, SBX_ALLOW_REMOVE), err);
}

static int verb_homes(struct invocation *call, struct sbx_error *err)
{
	static const struct column columns[] = {
		{ "NAME", "name" },
		{ "PLUGIN", "plugin" },
		{ "SIZE", "bytes" },
		{ "PATH", "path" },
		{ 0 },
	};
	char *json = NULL;
	const char *plugin = flag_value(call, FLAG_PLUGIN);
	const char *unwanted = flag_value(call, FLAG_REMOVE);

	int r = unwanted ? sbx_home_remove(call->sbx, plugin, unwanted, err) : 0;
	if (r < 0)
		return r;
	if (unwanted && !has_flag(call, FLAG_JSON))
		return 0;

	r = sbx_homes(call->sbx, plugin, &json, err);
	return r < 0 ? r : report_table(call, json, columns, err);
}

static int verb_stop(struct invocation *call, struct sbx_error *err)
{
	return sbx_stop(call->sandbox, err);
}

static int print_destroyed(struct invocation *call, json_t *report)
{
	const json_t *sandbox;
	size_t index;

	json_array_foreach(report, index, sandbox) {
		const char *name = report_string(sandbox, "name");
		bool removed = json_is_true(json_object_get(sandbox, "removed"));

		output_printf(&call->out, "%s %s%s", removed ? "removed" : "spared",
			      *name ? name : report_string(sandbox, "sandbox"),
			      removed ? "" : ": ");
		output_line(&call->out, report_string(sandbox, "reason"));
	}
	return 0;
}

static int destroy_all(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;

	int failed = sbx_destroy_all(call->sbx, flag_bits(call, FLAG_FORCE, SBX_DESTROY_FORCE),
				     &json, err);
	int r = failed < 0 ? failed : report_print(call, json, print_destroyed, err);
	return r < 0 ? r : failed > 0 ? STATUS_FAILURE : 0;
}

/* If one sandbox cannot be removed, the others still are. */
static int verb_destroy(struct invocation *call, struct sbx_error *err)
{
	_cleanup_json_ json_t *report = json_array();
	int status = 0;

	if (has_flag(call, FLAG_ALL))
		return destroy_all(call, err);

	STRV_FOREACH(ref, &call->arguments.operands) {
		_cleanup_error_ struct sbx_error failure = SBX_ERROR_INIT;

		int r = sbx_destroy(call->sbx, ref, &failure);
		if (r < 0) {
			console_error(&call->console, &failure);
			status = STATUS_FAILURE;
		} else if (r == 0) {
			console_note(&call->console, "there is no sandbox '%s' to destroy", ref);
		}
		if (json_array_append_new(report, json_pack("{s:o, s:b}", "sandbox", json_text(ref),
							    "removed", r > 0)) < 0)
			return error_oom(err);
	}

	int r = has_flag(call, FLAG_JSON) ? report_value(call, report, err) : 0;
	return r < 0 ? r : status;
}

static int verb_recover(struct invocation *call, struct sbx_error *err)
{
	int r = sbx_recover(call->sbx, sandbox_operand(call), flag_value(call, FLAG_BASE),
			    &call->sandbox, err);

	return r < 0 ? r : report_id(call, "id", sbx_sandbox_id(call->sandbox), err);
}

static void print_group(struct output *out, const char *outcome, const json_t *sandboxes)
{
	const json_t *sandbox;
	size_t index;

	json_array_foreach(sandboxes, index, sandbox) {
		const char *name = report_string(sandbox, "name");

		output_printf(out, "%s ", outcome);
		output_quoted(out, report_string(sandbox, "id"));
		if (*name)
			output_printf(out, " (%s)", name);
		if (json_is_true(json_object_get(sandbox, "trash")))
			output_printf(out, " to the trash");
		output_printf(out, ": ");
		output_line(out, report_string(sandbox, "reason"));
	}
}

static void print_count(struct output *out, const char *outcome, json_int_t count, const char *noun)
{
	if (count > 0)
		output_printf(out, "%s %zu %s%s\n", outcome, (size_t)count, noun,
			      plural((size_t)count));
}

static int print_sweep(struct invocation *call, json_t *report)
{
	bool dry_run = has_flag(call, FLAG_DRY_RUN);
	const char *removed = dry_run ? "would remove" : "removed";

	print_group(&call->out, dry_run ? "would trim" : "trimmed",
		    json_object_get(report, "trimmed"));
	print_group(&call->out, removed, json_object_get(report, "removed"));
	print_count(&call->out, removed, report_integer(report, "jobs"), "finished job");
	print_count(&call->out, removed, report_integer(report, "undo_records"), "undo record");
	print_group(&call->out, "spared", json_object_get(report, "kept"));
	print_group(&call->out, "could not remove", json_object_get(report, "failed"));
	return 0;
}

static int verb_sweep(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;
	unsigned flags = flag_bits(call, FLAG_DRY_RUN, SBX_SWEEP_DRY_RUN) |
			 flag_bits(call, FLAG_FORCE, SBX_SWEEP_FORCE) |
			 flag_bits(call, FLAG_OLDER_THAN, SBX_SWEEP_OLDER_THAN);

	int failed = sbx_sweep(call->sbx, flags, flag_duration(call, FLAG_OLDER_THAN), &json, err);
	if (failed < 0)
		return failed;

	int r = report_print(call, json, print_sweep, err);
	if (r >= 0)
		r = output_flush(&call->out, err);
	if (r >= 0 && failed > 0)
		return error_set(err, -EIO, "could not remove %d of them; the report says why",
				 failed);
	return r;
}

/* clang-format off */
const struct verb sandbox_verbs[] = {
	{
		.heading = "Manage sandboxes",
		.name = "list",
		.summary = "list the sandboxes",
		.description =
			"The command is the one that is running, or else the last. An orphaned "
			"sandbox is one whose owner died without removing it.",
		.flags = TAKES(TRASH) | TAKES(HERE) | TAKES(PLUGIN) | TAKES(STATE) | TAKES(JSON),
		.exclusive = TAKES(TRASH) | TAKES(STATE),
		.run = verb_list, .needs = NEEDS_STATE,
	},
	{
		.name = "inspect",
		.summary = "show a sandbox's policy, processes, size and changes",
		.description = "It shows the names of passed variables, never their values.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(JSON),
		.run = verb_inspect, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "log",
		.summary = "show what a sandbox was refused, or which hosts it reached",
		.description =
			"Repeats are counted. With --json there is one refusal a line. --follow "
			"ends when the sandbox is gone.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(FOLLOW) | TAKES(ALLOWED) | TAKES(JSON),
		.exclusive = TAKES(FOLLOW) | TAKES(ALLOWED),
		.run = verb_log, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "allow",
		.summary = "let a sandbox reach more hosts, or fewer",
		.description =
			"A HOST is written as for --allow-host. The change holds at once, for "
			"running commands too, and lasts. With its first host, a sandbox loses "
			"the project's secrets, such as .env, and your package caches.",
		.operands = { ONE("ID"), AT_LEAST_ONE("HOST") },
		.flags = TAKES(DISALLOW),
		.run = verb_allow, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "homes",
		.summary = "list or remove the homes that outlast their sandboxes",
		.description = "They come from the POLICY option --home, and sweep spares them.",
		.flags = TAKES(PLUGIN) | TAKES(REMOVE) | TAKES(JSON),
		.run = verb_homes, .needs = NEEDS_STATE,
	},
	{
		.name = "stop",
		.summary = "end a sandbox's commands, and unmount its workspace",
		.description = "Its files stay, and the next command starts it again.",
		.operands = { AT_MOST_ONE("ID") },
		.run = verb_stop, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "destroy",
		.summary = "remove sandboxes, with any work in them",
		.description =
			"They go for good, also from the trash. A sandbox that is already gone is "
			"no failure. --all does not empty the trash. Without --force it spares "
			"work and what is in use, and moves ignored output to the trash.",
		.operands = { AT_LEAST_ONE("ID") },
		.flags = TAKES(ALL) | TAKES(HERE) | TAKES(FORCE) | TAKES(JSON),
		.run = verb_destroy, .needs = NEEDS_STATE,
	},
	{
		.name = "recover",
		.summary = "bring a sandbox back from the trash, and print its id",
		.description =
			"It then stays until it is destroyed. With --base, a sandbox in or out of "
			"the trash follows a project that has moved.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(BASE) | TAKES(JSON),
		.run = verb_recover, .needs = NEEDS_STATE,
	},
	{
		.name = "sweep",
		.summary = "remove expired and orphaned sandboxes",
		.description =
			"An orphan with work in it is spared for a day, and then goes to the "
			"trash. --force also empties the trash. A sandbox in which a command is "
			"running is never swept.",
		.flags = TAKES(DRY_RUN) | TAKES(OLDER_THAN) | TAKES(FORCE) | TAKES(JSON),
		.run = verb_sweep, .needs = NEEDS_STATE,
	},
	{ 0 },
};
/* clang-format on */
