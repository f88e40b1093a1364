/* The verbs that check this machine, start a server, or give help. */
#include "common/spawn.h"
#include "common/text.h"
#include "tools/sbxctl/foreground.h"
#include "tools/sbxctl/report.h"
#include "tools/sbxctl/verbs/table.h"

/* The long parts get a section each, and the rest is an outline. */
static int print_plan(struct invocation *call, json_t *report)
{
	static const struct column mount_columns[] = {
		{ "MOUNT", "kind" },
		{ "AT", "dest" },
		{ "FROM", "source" },
		{ 0 },
	};
	static const char *const sections[] = { "mounts", "notes", "profile" };
	_cleanup_json_ json_t *rest = json_copy(report);
	const json_t *mounts = json_object_get(report, "mounts");
	const char *profile = report_string(report, "profile");
	struct output *out = &call->out;
	const json_t *note;
	size_t index;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		json_object_del(rest, sections[i]);
	if (!rest || format_outline(out, rest) < 0)
		return -ENOMEM;
	json_array_foreach(json_object_get(report, "notes"), index, note) {
		output_printf(out, "note: ");
		output_line(out, json_string_value(note));
	}
	if (*profile)
		output_printf(out, "\n%s", profile);
	if (json_array_size(mounts) > 0)
		output_printf(out, "\n");
	return format_table(out, mount_columns, mounts);
}

static int verb_plan(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;

	int r = foreground_inherit_cwd(call, err);
	if (r >= 0)
		r = sbx_plan(call->sbx, call->arguments.options, call->arguments.command,
			     flag_value(call, FLAG_OS), &json, err);
	return r < 0 ? r : report_print(call, json, print_plan, err);
}

static const char *style_of(const char *status)
{
	if (streq(status, "ok"))
		return STYLE_GREEN;
	return streq(status, "warning") ? STYLE_YELLOW : STYLE_RED;
}

static int print_checks(struct invocation *call, json_t *report)
{
	const json_t *checks = json_object_get(report, "checks");
	struct output *out = &call->out;
	const json_t *check;
	size_t index;

	json_array_foreach(checks, index, check) {
		const char *status = report_string(check, "status");
		const char *cure = report_string(check, "cure");

		output_style(out, style_of(status));
		output_printf(out, "%-9s", status);
		output_style(out, STYLE_RESET);
		output_printf(out, "%s: ", report_string(check, "name"));
		output_line(out, report_string(check, "detail"));
		if (*cure) {
			output_printf(out, "%-9scure: ", "");
			output_line(out, cure);
		}
	}
	return 0;
}

static int verb_doctor(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;

	int run_would_fail = sbx_doctor(NULL, &json, err);
	if (run_would_fail < 0)
		return run_would_fail;

	int r = report_print(call, json, print_checks, err);
	if (r < 0)
		return r;
	return run_would_fail ? STATUS_FAILURE : 0;
}

/* serve and mcp are programs of their own, so that no other verb loads their libraries. */
static int verb_serve(struct invocation *call, struct sbx_error *err)
{
	_cleanup_strv_ struct strv argv = { 0 };
	_cleanup_free_ char *path = NULL;

	_cleanup_free_ char *name = text_format("sbx-%s", call->verb->name);
	if (!name)
		return error_oom(err);

	int r = find_helper(name, &path, err);
	if (r < 0)
		return r;

	strv_add(&argv, path);
	if (call->console.quiet)
		strv_add(&argv, "--quiet");
	if (strv_extend(&argv, (const char *const *)call->words) < 0)
		return error_oom(err);

	output_block_signals(false);
	execv(path, argv.items);
	return error_errno(err, negative_errno(), "cannot start '%s'", path);
}

static int verb_help(struct invocation *call, struct sbx_error *err)
{
	const struct verb *verb;

	if (!operand(call, 0)) {
		help_print_overview(&call->out);
		return 0;
	}
	if (verb_find(operand(call, 0), &verb, err) < 0) {
		console_error(&call->console, err);
		return STATUS_USAGE;
	}
	help_print_verb(&call->out, verb);
	return 0;
}

/* clang-format off */
const struct verb system_verbs[] = {
	{
		.heading = "Check and serve",
		.name = "plan",
		.summary = "show what run would launch, and run nothing",
		.description =
			"It shows the provider, its arguments, the mounts, the names of the "
			"variables, and whether the network boundary is hard.",
		.flags = TAKES(OS) | TAKES(JSON),
		.scopes = SBX_OPTION_POLICY | SBX_OPTION_COMMAND,
		.takes_command = true,
		.run = verb_plan, .needs = NEEDS_STATE,
	},
	{
		.name = "doctor",
		.summary = "try each thing that sbx needs of this machine",
		.description = "It prints the cure for each failure, and exits with 1 if run would "
			       "fail.",
		.flags = TAKES(JSON),
		.run = verb_doctor,
	},
	{
		.name = "serve",
		.summary = "run commands for other programs, over HTTP",
		.description =
			"It answers its own API and E2B's. A request can narrow POLICY and never "
			"widen it. On SIGTERM the server removes its socket, and its sandbox "
			"unless that holds work.",
		.flags = TAKES(LISTEN) | TAKES(TOKEN_FILE) | TAKES(ALLOW_APPLY) | TAKES(TEMPLATE) |
			 TAKES(NODE),
		.scopes = SBX_OPTION_POLICY,
		.run = verb_serve,
	},
	{
		.name = "mcp",
		.summary = "offer one sandbox to an agent, by the Model Context Protocol",
		.description =
			"It speaks on stdin and stdout. The agent can run commands, search and edit "
			"files and see its changes; applying them stays with you. With the --name of a "
			"sandbox that exists, it goes on in that.",
		.flags = TAKES(SANDBOX) | TAKES(NAME),
		.scopes = SBX_OPTION_POLICY,
		.run = verb_serve,
	},
	{
		.name = "help",
		.summary = "list the verbs, or explain one",
		.description = "Every verb also takes --help.",
		.operands = { AT_MOST_ONE("VERB") },
		.run = verb_help,
	},
	{ 0 },
};
/* clang-format on */
