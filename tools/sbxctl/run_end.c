/* The end of a `run`. Whenever something fails here, the work stays. */
#include "tools/sbxctl/run_end.h"

#include "tools/sbxctl/changes.h"
#include "tools/sbxctl/patch_display.h"
#include "tools/sbxctl/question.h"
#include "tools/sbxctl/report.h"

int run_end_apply(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *applied = NULL;

	int r = sbx_apply(call->sandbox, NULL, 0, &applied, err);
	if (r < 0)
		return r;

	size_t count = sbx_changes_count(applied);
	if (count > 0)
		console_note(&call->console,
			     "applied %zu change%s; to take %s back: sbxctl undo %s", count,
			     plural(count), count == 1 ? "it" : "them",
			     sbx_sandbox_id(call->sandbox));

	size_t ignored = sbx_changes_ignored(applied);
	if (ignored > 0)
		console_note(&call->console, "left out %zu ignored file%s", ignored,
			     plural(ignored));
	return 0;
}

static int fetch(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;
	_cleanup_json_ json_t *report = NULL;

	int r = sbx_fetch(call->sandbox, NULL, &json, err);
	if (r >= 0)
		r = report_parse(json, &report, err);
	if (r >= 0)
		console_note(&call->console, "fetched the commits to the branch %s",
			     report_string(report, "branch"));
	return r;
}

/* 0 if the sandbox does not expire, or that cannot be found out. */
static json_int_t expiry_of(struct sbx_sandbox *sandbox)
{
	_cleanup_free_ char *json = NULL;
	_cleanup_json_ json_t *report = NULL;

	if (sbx_inspect(sandbox, &json, NULL) < 0 || report_parse(json, &report, NULL) < 0)
		return 0;
	return report_integer(report, "expires_at_ms");
}

static void print_kept(struct invocation *call, unsigned work)
{
	static const char *const contents[] = {
		"",
		[SBX_WORK_CHANGES] = ", with unapplied changes,",
		[SBX_WORK_COMMITS] = ", with unfetched commits,",
		[SBX_WORK_CHANGES | SBX_WORK_COMMITS] = ", with unapplied changes and commits,",
	};
	struct console *console = &call->console;
	const char *id = sbx_sandbox_id(call->sandbox);

	if (console->quiet)
		return;

	json_int_t deadline = expiry_of(call->sandbox);
	console_note(console, "kept %s%s until %s", id, contents[work % ARRAY_SIZE(contents)],
		     deadline ? format_time(deadline).text : "it is destroyed");
	if (work & SBX_WORK_CHANGES) {
		console_note(console, "  to review:  sbxctl diff %s", id);
		console_note(console, "  to apply:   sbxctl apply %s", id);
	}
	if (work & SBX_WORK_COMMITS)
		console_note(console, "  to fetch:   sbxctl fetch %s", id);
	console_note(console, "  to discard: sbxctl destroy %s", id);
}

static int dispose(struct invocation *call, unsigned flags, unsigned work, struct sbx_error *err)
{
	int r = sbx_dispose(call->sandbox, flags, err);
	if (r > 0)
		print_kept(call, work);
	return r;
}

int run_end_keep(struct invocation *call, struct sbx_error *err)
{
	int work = sbx_has_work(call->sandbox, NULL);

	return dispose(call, SBX_DISPOSE_KEEP, work > 0 ? (unsigned)work : 0, err);
}

static int work_left(struct invocation *call, unsigned delivered, struct sbx_error *err)
{
	int work = sbx_has_work(call->sandbox, err);

	return work < 0 ? work : (int)((unsigned)work & ~delivered);
}

/* After a failure the question is asked again. */
static void act_on_answer(struct invocation *call, enum answer answer)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	int r;

	if (answer == ANSWER_APPLY)
		r = run_end_apply(call, &err);
	else if (answer == ANSWER_FETCH)
		r = fetch(call, &err);
	else
		r = patch_display(call, STDERR_FILENO, NULL, 0, &err);
	if (r < 0)
		console_error(&call->console, &err);
}

int run_end_keep_or_remove(struct invocation *call, unsigned delivered, int watch,
			   struct sbx_error *err)
{
	int work = work_left(call, delivered, err);
	bool ask = work > 0 && watch >= 0 && question_is_possible();

	if (ask)
		question_list_work(call, (unsigned)work);
	while (ask && work > 0) {
		console_end_progress(&call->console);

		enum answer answer = question_ask((unsigned)work, watch);
		if (answer == ANSWER_NONE)
			break;
		if (answer == ANSWER_KEEP)
			return dispose(call, SBX_DISPOSE_KEEP, (unsigned)work, err);
		if (answer == ANSWER_DISCARD)
			return dispose(call, 0, 0, err);
		act_on_answer(call, answer);
		work = work_left(call, delivered, err);
	}

	if (work >= 0)
		return dispose(call, work ? SBX_DISPOSE_SPARE_WORK : 0, (unsigned)work, err);
	dispose(call, SBX_DISPOSE_SPARE_WORK, 0, NULL);
	return error_prefix(err, work, "cannot tell whether %s holds work",
			    sbx_sandbox_id(call->sandbox));
}
