/* Waiting for a command. The library relays its streams and its terminal. */
#include "tools/sbxctl/foreground.h"

#include <signal.h>

#include "common/text.h"
#include "tools/cli/signals.h"
#include "tools/sbxctl/session.h"

static const struct {
	const char *limit;
	const char *option;
} limit_options[] = {
	{ "time", "--timeout" }, { "memory", "--memory" }, { "pids", "--pids" },
	{ "cpu", "--cpu-time" }, { "disk", "--disk" },
};

/* --max-output keeps a stream's tail, which is known only at its end, so it captures too. */
static bool is_captured(const struct invocation *call)
{
	return has_flag(call, FLAG_JSON) || strv_contains(&call->arguments.given, "max-output");
}

int foreground_inherit_cwd(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *here = getcwd(NULL, 0);

	return here ? sbx_command_prefer_cwd(call->arguments.command, here, err) : 0;
}

int foreground_start(struct invocation *call, struct sbx_child **ret, struct sbx_error *err)
{
	struct sbx_command *command = call->arguments.command;
	enum sbx_stdio how = is_captured(call) ? SBX_STDIO_CAPTURE : SBX_STDIO_INHERIT;

	sbx_command_set_stdio(command, SBX_STDIN, SBX_STDIO_INHERIT);
	sbx_command_set_stdio(command, SBX_STDOUT, how);
	sbx_command_set_stdio(command, SBX_STDERR, how);
	if (!call->console.quiet && sbx_command_report_refusals(command, "sbxctl: ", err) < 0)
		return -ENOMEM;
	session_announce(call);
	console_end_progress(&call->console);

	int r = call->session ? sbx_session_publish(call->session, call->sandbox, command, err) : 0;
	return r < 0 ? r : sbx_spawn(call->sandbox, command, ret, err);
}

static void print_captured(struct invocation *call, const struct sbx_result *result,
			   enum sbx_stream stream, struct output *out)
{
	size_t size;
	const char *data = sbx_result_output(result, stream, &size);

	output_untrusted(out, data, size);
	output_end_untrusted(out);
	output_flush(out, NULL);
	if (sbx_result_truncated(result, stream))
		console_note(&call->console, "--max-output left out the middle of %s", out->name);
}

static void print_hints(struct console *console, const struct sbx_result *result)
{
	const char *limit = sbx_result_limit(result);
	const char *hint;

	for (size_t i = 0; limit && i < ARRAY_SIZE(limit_options); i++)
		if (streq(limit, limit_options[i].limit))
			console_note(console, "the command reached its %s limit; %s sets it", limit,
				     limit_options[i].option);
	for (size_t i = 0; (hint = sbx_result_hint(result, i)); i++)
		console_note(console, "%s", hint);
}

int foreground_report(struct invocation *call, const struct sbx_result *result,
		      struct sbx_error *err)
{
	if (has_flag(call, FLAG_JSON)) {
		_cleanup_free_ char *json = NULL;

		int r = sbx_result_json(result, &json, err);
		if (r < 0)
			return r;
		output_json(&call->out, json);
		output_flush(&call->out, NULL);
	} else if (is_captured(call)) {
		_cleanup_output_ struct output errors;

		output_open(&errors, STDERR_FILENO, "standard error");
		print_captured(call, result, SBX_STDOUT, &call->out);
		print_captured(call, result, SBX_STDERR, &errors);
	}
	print_hints(&call->console, result);
	return sbx_result_status(result);
}

int foreground_finish(struct invocation *call, struct sbx_child *child, int watch,
		      bool *asked_to_end, struct sbx_error *err)
{
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	int signo;

	signals_take_over(watch);
	while ((signo = signals_wait(watch, sbx_child_exit_fd(child)))) {
		sbx_child_signal(child, signo);
		if (asked_to_end && signo != SIGINT)
			*asked_to_end = true;
	}

	int r = sbx_child_wait(child, &result, err);
	return r < 0 ? r : foreground_report(call, result, err);
}
