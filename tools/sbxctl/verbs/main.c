/* sbxctl: finds the verb, opens what it needs, and turns its outcome into an exit status. */
#include <signal.h>

#include "common/text.h"
#include "tools/sbxctl/session.h"
#include "tools/sbxctl/verbs/table.h"

static bool is_either(const char *word, const char *one, const char *other)
{
	return word && (streq(word, one) || streq(word, other));
}

static int failure_status(const struct invocation *call, enum exit_status usual)
{
	return call->verb && call->verb->relays_status ? STATUS_REFUSED : (int)usual;
}

static int report_failure(struct invocation *call, const struct sbx_error *err,
			  enum exit_status status)
{
	/* If the failure was a write to stdout, main() reports it. */
	if (!call->out.error || call->out.error != err->code)
		console_error(&call->console, err);
	return failure_status(call, status);
}

static int resolve_pathspecs(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char **resolved = NULL;

	if (call->arguments.operands.count < 2 || !streq(call->verb->operands[1].name, "PATHSPEC"))
		return 0;

	_cleanup_free_ char *here = getcwd(NULL, 0);
	if (!here)
		return error_errno(err, negative_errno(),
				   "cannot find the current directory, from which pathspecs count");

	int r = sbx_pathspecs_resolve(call->sandbox, here,
				      strv_items(&call->arguments.operands) + 1, &resolved, err);
	if (r < 0)
		return r;
	for (char **pathspec = resolved; *pathspec; pathspec++)
		strv_add_owned(&call->pathspecs, *pathspec);
	return call->pathspecs.failed ? error_oom(err) : 0;
}

/* Whether @ref is a path here, and fits the sandbox only as "de" fits "default_7k2m9xq4". */
static bool is_rather_a_path(const struct sbx_sandbox *sandbox, const char *ref)
{
	return !strchr(ref, '_') && !streq(ref, sbx_sandbox_label(sandbox)) &&
	       text_after(sbx_sandbox_id(sandbox), ref) && access(ref, F_OK) == 0;
}

/* In `sbxctl diff src/`, the word in the place of the ID was meant for the operand after it. */
static int find_sandbox(struct invocation *call, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	const char *ref = sandbox_operand(call), *next = call->verb->operands[1].name;

	if (!next || !call->verb->operands[0].optional || streq(ref, "@"))
		return sbx_find(call->sbx, ref, &call->sandbox, err);

	int r = sbx_find(call->sbx, ref, &call->sandbox, &problem);
	if (r >= 0 && streq(next, "PATHSPEC") && is_rather_a_path(call->sandbox, ref))
		r = error_set(&problem, -ENOENT, "'%s' is a path, and also the start of the id %s",
			      ref, sbx_sandbox_id(call->sandbox));
	if (r == -ENOENT)
		return error_set(err, r,
				 "%s; if you mean a %s, put @ for the newest sandbox before it",
				 sbx_error_message(&problem), next);
	return r < 0 ? error_set(err, r, "%s", sbx_error_message(&problem)) : 0;
}

static int run_verb(struct invocation *call, struct sbx_error *err)
{
	if (session_is_wanted(call)) {
		int status = session_start(call, err);
		if (!call->session)
			return status;
	}
	if (call->verb->needs != NEEDS_NOTHING) {
		int r = sbx_open(NULL, &call->sbx, err);
		if (r < 0)
			return r;
		console_attach(&call->console, call->sbx);
		if (has_flag(call, FLAG_HERE) && (r = sbx_select_project(call->sbx, ".", err)) < 0)
			return r;
	}
	if (call->verb->needs == NEEDS_SANDBOX) {
		int r = find_sandbox(call, err);
		if (r >= 0)
			r = resolve_pathspecs(call, err);
		if (r < 0)
			return r;
	}
	return call->verb->run(call, err);
}

static int dispatch(struct invocation *call, char *const *words)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	for (; is_either(*words, "-q", "--quiet"); words++)
		call->console.quiet = true;
	if (is_either(*words, "-V", "--version")) {
		output_printf(&call->out, "sbxctl %s\n", sbx_version());
		return 0;
	}
	if (is_either(*words, "-h", "--help")) {
		help_print_overview(&call->out);
		return 0;
	}

	call->words = words + 1;
	if (verb_find(*words, &call->verb, &err) < 0 ||
	    arguments_parse(call->verb, call->words, &call->arguments, &err) < 0)
		return report_failure(call, &err,
				      err.code == -ENOMEM ? STATUS_FAILURE : STATUS_USAGE);
	call->console.quiet |= has_flag(call, FLAG_QUIET);
	if (has_flag(call, FLAG_HELP)) {
		help_print_verb(&call->out, call->verb);
		return 0;
	}

	int status = run_verb(call, &err);
	return status < 0 ? report_failure(call, &err, STATUS_FAILURE) : status;
}

int main(int argc, char **argv)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct invocation call = { 0 };

	if (argc < 1 || console_reserve_stdio() < 0)
		return STATUS_REFUSED;
	output_block_signals(true);
	output_open(&call.out, STDOUT_FILENO, "standard output");

	int status = dispatch(&call, argv + 1);
	console_end_progress(&call.console);
	if (output_flush(&call.out, &err) < 0) {
		/* Under `sbxctl diff | head`, end as any filter does: by the pending SIGPIPE. */
		if (err.code == -EPIPE)
			output_block_signals(false);
		console_error(&call.console, &err);
		status = failure_status(&call, STATUS_FAILURE);
	}

	output_clear(&call.out);
	sbx_sandbox_close(call.sandbox);
	sbx_close(call.sbx);
	sbx_session_finish(call.session, status);
	strv_clear(&call.pathspecs);
	arguments_clear(&call.arguments);
	return status;
}
