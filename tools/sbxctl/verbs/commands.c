/* The verbs that run commands, and create, which makes a sandbox to run them in. */
#include <limits.h>

#include "common/units.h"
#include "tools/cli/signals.h"
#include "tools/sbxctl/foreground.h"
#include "tools/sbxctl/patch_file.h"
#include "tools/sbxctl/report.h"
#include "tools/sbxctl/run_end.h"
#include "tools/sbxctl/session.h"
#include "tools/sbxctl/verbs/table.h"

/*
 * One `run`. Signals are watched from before its sandbox exists. Once the command has started,
 * every way out except SIGKILL passes through end_sandbox().
 */
struct run {
	struct invocation *call;
	unsigned create_flags; /* besides those that the flags ask for */
	int watch;
	struct patch_file patch;
	bool goes_on; /* in a sandbox that was there before, and that stays */
	bool started;
	bool asked_to_end;
	enum delivery delivery;
};

/* A base that cannot be applied to is better found out before the command than after it. */
static int check_can_apply(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *none = NULL;

	if (!has_flag(call, FLAG_APPLY))
		return 0;
	return sbx_apply(call->sandbox, NULL, SBX_APPLY_DRY_RUN | SBX_CHANGE_IGNORED, &none, err);
}

static int run_command(struct run *run, struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;
	struct invocation *call = run->call;

	int signo = signals_take(run->watch);
	if (signo)
		return signal_status(signo);

	int r = check_can_apply(call, err);
	if (r >= 0)
		r = foreground_inherit_cwd(call, err);
	if (r >= 0)
		r = foreground_start(call, &child, err);
	if (r < 0)
		return r;
	run->started = true;
	return foreground_finish(call, child, run->watch, &run->asked_to_end, err);
}

static int write_patch(struct run *run, struct sbx_error *err)
{
	_cleanup_strv_ struct strv notices = { 0 };
	struct invocation *call = run->call;

	console_hold_notices(call->sbx, &notices);
	int left_out = patch_file_write(&run->patch, call->sandbox,
					flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED), err);
	console_attach(&call->console, call->sbx);

	/* A whole patch's only notice is of ignored output, which end_sandbox() reports. */
	if (left_out == 0)
		run->delivery = DELIVERY_PATCH;
	else
		STRV_FOREACH(notice, &notices)
			console_loss(&call->console, "%s", notice);
	if (left_out > 0)
		return error_set(err, -EFBIG, "the patch lacks %d change%s; use apply or read",
				 left_out, plural((size_t)left_out));
	return left_out;
}

static int deliver(struct run *run, int status, struct sbx_error *err)
{
	struct invocation *call = run->call;

	if (has_flag(call, FLAG_PATCH))
		return write_patch(run, err);
	if (!has_flag(call, FLAG_APPLY))
		return 0;
	if (status != 0) {
		console_note(&call->console, "applied nothing, because the command failed");
		return 0;
	}

	int r = run_end_apply(call, err);
	if (r >= 0)
		run->delivery = DELIVERY_APPLY;
	return r;
}

static int end_sandbox(struct run *run, struct sbx_error *err)
{
	struct invocation *call = run->call;

	if (run->goes_on)
		return run->started ? run_end_keep(call, err) : 0;
	/* A session is found through its sandbox, so that stays until somebody has seen the end. */
	if (run->started && !run->asked_to_end && !has_flag(call, FLAG_KEEP))
		run->asked_to_end = !session_wait(call, run->watch);
	if (!run->started || has_flag(call, FLAG_DISCARD))
		return sbx_dispose(call->sandbox, 0, err);
	if (has_flag(call, FLAG_KEEP))
		return run_end_keep(call, err);
	return run_end_keep_or_remove(call, run->delivery, run->asked_to_end ? -1 : run->watch,
				      err);
}

static int run_in_sandbox(struct run *run, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error failure = SBX_ERROR_INIT;
	struct invocation *call = run->call;
	unsigned flags = SBX_CREATE_OWNED | SBX_CREATE_WARM |
			 flag_bits(call, FLAG_DISCARD, SBX_CREATE_DISCARD) |
			 flag_bits(call, FLAG_KEEP, SBX_CREATE_KEEP) | run->create_flags;

	int r = sbx_create(call->sbx, call->arguments.options, flag_value(call, FLAG_NAME),
			   flag_duration(call, FLAG_TTL), flags, &call->sandbox, err);
	if (r < 0)
		return r;
	run->goes_on = r > 0;
	if (run->goes_on)
		console_note(&call->console, "going on in %s", sbx_sandbox_label(call->sandbox));

	int status = run_command(run, &failure);
	if (status < 0 || (run->started && deliver(run, status, &failure) < 0)) {
		console_error(&call->console, &failure);
		status = STATUS_REFUSED;
	}
	if (failure.code == -EINTR) {
		int signo = signals_take(run->watch);

		status = signo ? signal_status(signo) : status;
		run->asked_to_end = true;
	}
	r = end_sandbox(run, err);
	return r < 0 ? r : status;
}

static int run_to_end(struct invocation *call, unsigned create_flags, struct sbx_error *err)
{
	struct run run = { .call = call, .create_flags = create_flags, .patch = PATCH_FILE_INIT };
	int r = 0;

	/* Opening a FIFO waits for its reader, so this comes while a signal can still end us. */
	if (has_flag(call, FLAG_PATCH))
		r = patch_file_prepare(&run.patch, flag_value(call, FLAG_PATCH), err);
	if (r >= 0)
		r = run.watch = signals_watch(err);
	if (r >= 0)
		r = run_in_sandbox(&run, err);
	patch_file_clear(&run.patch);
	return r;
}

static int verb_run(struct invocation *call, struct sbx_error *err)
{
	return run_to_end(call, 0, err);
}

static int verb_agent(struct invocation *call, struct sbx_error *err)
{
	unsigned flags = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? SBX_AGENT_INTERACTIVE : 0;

	int r = sbx_agent_prepare(call->sbx, call->arguments.options, flag_value(call, FLAG_NAME),
				  call->arguments.command, flags, err);
	/* In a sandbox that exists, --discard would lose the earlier work too. */
	return r < 0 ? r
		     : run_to_end(call, has_flag(call, FLAG_DISCARD) ? 0 : SBX_CREATE_RESUME, err);
}

static int verb_profiles(struct invocation *call, struct sbx_error *err)
{
	static const struct column columns[] = {
		{ "NAME", "name" },
		{ "AGENT", "agent" },
		{ "SOURCE", "source" },
		{ 0 },
	};
	char *json = NULL;

	int r = sbx_profiles(NULL, &json, err);
	return r < 0 ? r : report_table(call, json, columns, err);
}

static int verb_create(struct invocation *call, struct sbx_error *err)
{
	int r = sbx_create(call->sbx, call->arguments.options, flag_value(call, FLAG_NAME),
			   flag_duration(call, FLAG_TTL), 0, &call->sandbox, err);

	return r < 0 ? r : report_new_sandbox(call, call->sandbox, err);
}

static int detach(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *job_id = NULL;

	int r = sbx_job_start(call->sandbox, call->arguments.command, 0, 0, &job_id, err);
	return r < 0 ? r : report_id(call, "job_id", job_id, err);
}

static int verb_exec(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;

	if (has_flag(call, FLAG_DETACH))
		return detach(call, err);

	int watch = signals_watch(err);
	if (watch < 0)
		return watch;

	int r = foreground_start(call, &child, err);
	return r < 0 ? r : foreground_finish(call, child, watch, NULL, err);
}

static int verb_attach(struct invocation *call, struct sbx_error *err)
{
	const char *ref = operand(call, 0), *text = operand(call, 1);
	uint64_t number = 0;

	int r = text ? parse_count(text, 1, INT_MAX, &number, err) : 0;
	if (r < 0)
		return error_prefix(err, r, "the number of the session");
	return session_attach(call, ref, (unsigned)number, err);
}

/* clang-format off */
#define RUN_ENDINGS (TAKES(KEEP) | TAKES(APPLY) | TAKES(PATCH) | TAKES(DISCARD))
#define RUN_FLAGS \
	(RUN_ENDINGS | TAKES(NO_IGNORED) | TAKES(IGNORED) | TAKES(NAME) | TAKES(TTL) | \
	 TAKES(SESSION) | TAKES(JSON))

const struct verb command_verbs[] = {
	{
		.heading = "Run commands",
		.name = "run",
		.summary = "run a command in a new sandbox",
		.description =
			"The sandbox is removed when the command ends, unless it holds work: "
			"unapplied changes or unfetched commits. Then run asks what to do if it is "
			"on a terminal, and otherwise keeps the sandbox for a day. --keep, "
			"--apply, --patch and --discard answer in advance; give at most one. "
			"--apply also takes ignored output, and --patch does with --ignored. "
			"Ignored output that is left goes to the trash, from which recover brings "
			"it back.",
		.flags = RUN_FLAGS,
		.exclusive = RUN_ENDINGS,
		.scopes = SBX_OPTION_POLICY | SBX_OPTION_COMMAND,
		.takes_command = true,
		.relays_status = true,
		.run = verb_run, .needs = NEEDS_STATE,
	},
	{
		.name = "agent",
		.summary = "run a coding agent: claude, codex, gemini or opencode",
		.description =
			"It acts as run does. The agent gets its own hosts, private git, and a copy "
			"of your settings, instructions, skills and MCP entries. If its usual "
			"variable holds a key, it uses that without seeing it; otherwise you log in "
			"inside, once. Conversations go when the sandbox goes, so add --keep and "
			"--name to come back to one: with the name of a sandbox that exists, the "
			"agent goes on there. A profile in your config can add an agent.",
		.operands = { ONE("AGENT") },
		.flags = RUN_FLAGS,
		.exclusive = RUN_ENDINGS,
		.scopes = SBX_OPTION_POLICY | SBX_OPTION_COMMAND,
		.takes_command = true,
		.operand_starts_command = true,
		.in_session = true,
		.relays_status = true,
		.run = verb_agent, .needs = NEEDS_STATE,
	},
	{
		.name = "create",
		.summary = "make a sandbox, and print its id",
		.description =
			"It stays until it is destroyed, or until its --ttl has passed since its "
			"last use. Creating a name again with the same options prints the same id.",
		.flags = TAKES(NAME) | TAKES(TTL) | TAKES(JSON),
		.scopes = SBX_OPTION_POLICY,
		.run = verb_create, .needs = NEEDS_STATE,
	},
	{
		.name = "exec",
		.summary = "run a command in an existing sandbox",
		.description =
			"The commands of one sandbox share its workspace, home, /tmp and loopback. "
			"When a command ends, so does every process that it started, unless the "
			"sandbox was made with --linger. Without --timeout, a job is killed after an "
			"hour.",
		.operands = { ONE("ID") },
		.flags = TAKES(DETACH) | TAKES(SESSION) | TAKES(JSON),
		.exclusive = TAKES(DETACH) | TAKES(SESSION),
		.scopes = SBX_OPTION_COMMAND,
		.takes_command = true,
		.relays_status = true,
		.run = verb_exec, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "attach",
		.summary = "bring a session back to this terminal",
		.description =
			"A session is what agent, run --session and exec --session start on a "
			"terminal. Without a NUMBER this takes the newest one, preferring one that "
			"no terminal shows, and without an ID it looks in the whole project. Ctrl "
			"with the backslash key detaches again, with status 75; SBX_DETACH_KEY sets "
			"another key. Otherwise attach exits as the command did.",
		.operands = { AT_MOST_ONE("ID"), AT_MOST_ONE("NUMBER") },
		.relays_status = true,
		.run = verb_attach, .needs = NEEDS_STATE,
	},
	{
		.name = "profiles",
		.summary = "list the profiles, and say which are agents",
		.description = "Those of your config replace shipped ones of the same name.",
		.flags = TAKES(JSON),
		.run = verb_profiles, .needs = NEEDS_NOTHING,
	},
	{ 0 },
};
/* clang-format on */
