/* The end of a `run`: delivering, keeping or removing its work. After any failure it stays. */
#include "tools/sbxctl/run_end.h"

#include "tools/cli/ignored.h"
#include "tools/sbxctl/patch_display.h"
#include "tools/sbxctl/question.h"
#include "tools/sbxctl/report.h"
#include "tools/sbxctl/review.h"

struct ending {
	struct invocation *call;
	enum delivery delivery;
	bool asks_about_ignored;
	bool has_hidden_edits;
	struct strv warnings; /* those that came before the question */
};

static void ending_clear(struct ending *end)
{
	strv_clear(&end->warnings);
}

/* NULL if that cannot be found out. */
static struct sbx_changes *list_changes(struct invocation *call)
{
	struct sbx_changes *changes;

	return sbx_status(call->sandbox, NULL, 0, &changes, NULL) < 0 ? NULL : changes;
}

static bool may_hold_ignored_output(struct invocation *call)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = list_changes(call);

	return !changes || sbx_changes_ignored_path(changes, 0);
}

static void print_new_notice(void *userdata, const char *line)
{
	struct ending *end = userdata;

	if (!strv_contains(&end->warnings, line))
		console_note(&end->call->console, "%s", line);
}

static int apply(struct ending *end, bool with_ignored, struct sbx_error *err)
{
	struct invocation *call = end->call;
	_cleanup_(sbx_changes_freep) struct sbx_changes *applied = NULL;

	sbx_set_notice(call->sbx, print_new_notice, end);
	int r = sbx_apply(call->sandbox, NULL,
			  SBX_APPLY_AS_RUN | (with_ignored ? SBX_CHANGE_IGNORED : 0), &applied,
			  err);
	console_attach(&call->console, call->sbx);
	if (r < 0)
		return r;

	size_t count = sbx_changes_count(applied);
	if (count > 0)
		console_note(&call->console,
			     "applied %zu change%s; to take %s back: sbxctl undo %s", count,
			     plural(count), count == 1 ? "it" : "them",
			     sbx_sandbox_label(call->sandbox));
	end->asks_about_ignored = false;
	return 0;
}

int run_end_apply(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(ending_clear) struct ending end = { .call = call };

	return apply(&end, !has_flag(call, FLAG_NO_IGNORED), err);
}

/* A conflict is left for the answer "apply" to report. */
static void print_warnings(struct ending *end, unsigned holds)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	struct invocation *call = end->call;
	unsigned ignored = holds & HOLDS_IGNORED_OUTPUT ? SBX_CHANGE_IGNORED : 0;

	console_hold_notices(call->sbx, &end->warnings);
	(void)sbx_apply(call->sandbox, NULL, SBX_APPLY_DRY_RUN | SBX_APPLY_AS_RUN | ignored,
			&changes, NULL);
	console_attach(&call->console, call->sbx);
	STRV_FOREACH(warning, &end->warnings)
		console_note(&call->console, "%s", warning);
}

static int fetch(struct invocation *call, struct sbx_error *err)
{
	char *json;
	int r = sbx_fetch(call->sandbox, NULL, &json, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *report = json_from_report(json);
	console_note(&call->console, "fetched the commits to the branch %s",
		     report_string(report, "branch"));
	return 0;
}

/* 0 if the sandbox does not expire, or that cannot be found out. */
static json_int_t expiry_of(struct sbx_sandbox *sandbox)
{
	char *json;
	_cleanup_json_ json_t *report =
		sbx_inspect(sandbox, &json, NULL) < 0 ? NULL : json_from_report(json);

	return report_integer(report, "expires_at_ms");
}

static void print_kept_output(struct invocation *call)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = list_changes(call);
	_cleanup_free_ char *ignored = changes ? ignored_to_text(changes) : NULL;

	if (ignored && *ignored)
		console_note(&call->console, "  ignored output, which apply --ignored takes: %s",
			     ignored);
}

static void print_kept(struct invocation *call, unsigned work)
{
	static const char *const contents[] = {
		"",
		[SBX_WORK_CHANGES] = ", with unapplied changes,",
		[SBX_WORK_COMMITS] = ", with unfetched commits, stashes or staged files,",
		[SBX_WORK_CHANGES | SBX_WORK_COMMITS] = ", with unapplied changes and work in git,",
	};
	struct console *console = &call->console;
	const char *id = sbx_sandbox_label(call->sandbox);

	if (console->quiet)
		return;

	json_int_t deadline = expiry_of(call->sandbox);
	console_note(console, "kept %s%s until %s", id,
		     contents[work & (SBX_WORK_CHANGES | SBX_WORK_COMMITS)],
		     deadline ? format_time(deadline).text : "it is destroyed");
	if (!(work & HOLDS_IGNORED_OUTPUT))
		print_kept_output(call);
	if (work & SBX_WORK_CHANGES) {
		console_note(console, "  to review:  sbxctl %s %s",
			     review_is_possible(STDERR_FILENO) ? "review" : "diff", id);
		console_note(console, "  to apply:   sbxctl apply %s", id);
	}
	if (work & SBX_WORK_COMMITS)
		console_note(console, "  to fetch:   sbxctl fetch %s", id);
	console_note(console, "  to discard: sbxctl destroy %s", id);
}

static int dispose(struct invocation *call, unsigned flags, unsigned work, struct sbx_error *err)
{
	int r = console_dispose(&call->console, call->sandbox, flags, err);
	if (r > 0)
		print_kept(call, work);
	return r;
}

int run_end_keep(struct invocation *call, struct sbx_error *err)
{
	int work = sbx_has_work(call->sandbox, NULL);

	return dispose(call, SBX_DISPOSE_KEEP, work > 0 ? (unsigned)work : 0, err);
}

/* What is still to be decided, as question.h has it. */
static int undecided(struct ending *end, struct sbx_error *err)
{
	int holds = sbx_has_work(end->call->sandbox, err);
	if (holds < 0)
		return holds;

	/* No answer to the question would deliver those. */
	end->has_hidden_edits = holds & SBX_WORK_HIDDEN;
	holds &= ~SBX_WORK_HIDDEN;
	if (end->delivery == DELIVERY_PATCH)
		holds &= ~SBX_WORK_CHANGES;
	if (end->asks_about_ignored && may_hold_ignored_output(end->call))
		holds |= HOLDS_IGNORED_OUTPUT;
	return holds;
}

static int view(struct invocation *call, bool with_ignored, struct sbx_error *err)
{
	if (review_visit(call, with_ignored))
		return 0;
	return patch_display(call, STDERR_FILENO, NULL, with_ignored ? SBX_CHANGE_IGNORED : 0, err);
}

/* After a failure the question is asked again. */
static void act_on_answer(struct ending *end, enum answer answer, unsigned holds)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct invocation *call = end->call;
	int r;

	if (answer == ANSWER_APPLY || answer == ANSWER_CHANGES)
		r = apply(end, answer == ANSWER_APPLY && (holds & HOLDS_IGNORED_OUTPUT), &err);
	else if (answer == ANSWER_FETCH)
		r = fetch(call, &err);
	else
		r = view(call, !(holds & SBX_WORK_CHANGES), &err);
	if (r < 0)
		console_error(&call->console, &err);
}

/* For a sandbox about which nobody decided. */
static unsigned default_disposal(const struct ending *end, unsigned holds)
{
	if (holds || end->has_hidden_edits || end->delivery != DELIVERY_PATCH)
		return SBX_DISPOSE_SPARE_WORK;
	if (has_flag(end->call, FLAG_IGNORED) || !may_hold_ignored_output(end->call))
		return 0;
	return SBX_DISPOSE_TRASH;
}

int run_end_keep_or_remove(struct invocation *call, enum delivery delivery, int watch,
			   struct sbx_error *err)
{
	bool can_ask = watch >= 0 && terminal_is_foreground(STDIN_FILENO) && isatty(STDERR_FILENO);
	_cleanup_(ending_clear) struct ending end = {
		.call = call,
		.delivery = delivery,
		.asks_about_ignored =
			can_ask && delivery == DELIVERY_NONE && !has_flag(call, FLAG_NO_IGNORED),
	};

	int holds = undecided(&end, err);
	if (can_ask && holds > 0)
		question_introduce(call, (unsigned)holds);
	if (can_ask && holds > 0 && (holds & HOLDS_FILES))
		print_warnings(&end, (unsigned)holds);
	while (can_ask && holds > 0) {
		console_end_progress(&call->console);

		enum answer answer = question_ask((unsigned)holds, watch);
		if (answer == ANSWER_NONE)
			break;
		if (answer == ANSWER_KEEP)
			return dispose(call, SBX_DISPOSE_KEEP, (unsigned)holds, err);
		if (answer == ANSWER_DISCARD)
			return dispose(call, SBX_DISPOSE_TRASH, 0, err);
		act_on_answer(&end, answer, (unsigned)holds);
		holds = undecided(&end, err);
		if (answer == ANSWER_VIEW && holds > 0)
			question_introduce(call, (unsigned)holds);
	}

	if (holds >= 0)
		return dispose(call, default_disposal(&end, (unsigned)holds), (unsigned)holds, err);
	dispose(call, SBX_DISPOSE_SPARE_WORK, 0, NULL);
	return error_prefix(err, holds, "cannot tell whether %s holds work",
			    sbx_sandbox_label(call->sandbox));
}
