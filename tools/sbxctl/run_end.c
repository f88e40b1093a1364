/* The end of a `run`: the question about its work, and the answers. After any failure it stays. */
#include "tools/sbxctl/run_end.h"

#include <signal.h>
#include <strings.h>
#include <termios.h>

#include "tools/cli/console.h"
#include "tools/cli/signals.h"
#include "tools/sbxctl/report.h"

enum {
	MAX_LISTED = 20,
	ANY_WORK = SBX_WORK_CHANGES | SBX_WORK_COMMITS,
};

enum answer {
	ANSWER_NONE, /* a signal came, or the input ended */
	ANSWER_APPLY,
	ANSWER_FETCH,
	ANSWER_KEEP,
	ANSWER_DISCARD,
	ANSWER_VIEW,
};

static const struct choice {
	const char *word; /* or its first letter */
	enum answer answer;
	unsigned work; /* that it is offered for */
} choices[] = {
	{ "apply", ANSWER_APPLY, SBX_WORK_CHANGES }, { "fetch", ANSWER_FETCH, SBX_WORK_COMMITS },
	{ "keep", ANSWER_KEEP, ANY_WORK },	     { "discard", ANSWER_DISCARD, ANY_WORK },
	{ "view", ANSWER_VIEW, SBX_WORK_CHANGES },
};

static void question_list_work(struct invocation *call, unsigned work)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	_cleanup_output_ struct output out;
	const char *id = sbx_sandbox_id(call->sandbox);

	output_open(&out, STDERR_FILENO, "the terminal");
	/* The command may have left the text invisible. */
	output_style(&out, STYLE_RESET);
	if (work & SBX_WORK_CHANGES && sbx_status(call->sandbox, NULL, 0, &changes, NULL) >= 0) {
		size_t count = sbx_changes_count(changes);

		output_printf(&out, "sbxctl: %s changed %zu path%s:\n", id, count, plural(count));
		for (size_t i = 0; i < count && i < MAX_LISTED; i++) {
			output_printf(&out, "  ");
			changes_print_entry(&out, changes, i);
			output_printf(&out, "\n");
		}
		if (count > MAX_LISTED)
			output_printf(&out, "  and %zu more\n", count - MAX_LISTED);
	}
	if (work & SBX_WORK_COMMITS)
		output_printf(&out, "sbxctl: %s holds commits that were not fetched\n", id);
	console_end_progress(&call->console);
	output_flush(&out, NULL);
}

static int prompt(struct output *out, unsigned work)
{
	const char *separator = "sbxctl: ";

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		if (choices[i].work & work) {
			output_printf(out, "%s%s", separator, choices[i].word);
			separator = ", ";
		}
	}
	separator = "? [";
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		if (choices[i].work & work) {
			output_printf(out, "%s%c", separator, choices[i].word[0]);
			separator = "/";
		}
	}
	output_printf(out, "] ");
	return output_flush(out, NULL);
}

/* False if a signal or the end of the input came first. */
static bool read_line(int watch, struct buffer *line)
{
	char byte;

	while (signals_wait(watch, STDIN_FILENO) == 0 && read(STDIN_FILENO, &byte, 1) == 1) {
		if (byte == '\n' || byte == '\r')
			return true;
		if (buffer_append(line, &byte, 1) < 0)
			break;
	}
	return false;
}

static enum answer parse_answer(const struct buffer *line, unsigned work)
{
	for (size_t i = 0; line->size > 0 && i < ARRAY_SIZE(choices); i++) {
		const char *word = choices[i].word;

		if (choices[i].work & work &&
		    (strcasecmp(line->data, word) == 0 ||
		     (line->size == 1 && !strncasecmp(line->data, word, 1))))
			return choices[i].answer;
	}
	return ANSWER_NONE;
}

/* An earlier Ctrl-C was meant for the command or the pager. Any other signal is meant for us. */
static bool was_asked_to_end(int watch)
{
	int signo;

	while ((signo = signals_take(watch)) == SIGINT)
		continue;
	return signo != 0;
}

/*
 * Asks until it has an answer that fits @work.
 *
 * The command has just had the terminal. Keys meant for it may still be on their way, and it can
 * make a terminal type, by asking for a status report. So waiting input is dropped, no answer is
 * the default, and only a whole line that is exactly an answer counts.
 */
static enum answer question_ask(unsigned work, int watch)
{
	_cleanup_output_ struct output out;
	enum answer answer = ANSWER_NONE;

	if (was_asked_to_end(watch))
		return ANSWER_NONE;

	output_open(&out, STDERR_FILENO, "the terminal");
	while (answer == ANSWER_NONE) {
		_cleanup_buffer_ struct buffer line = { 0 };

		tcflush(STDIN_FILENO, TCIFLUSH);
		if (prompt(&out, work) < 0 || !read_line(watch, &line)) {
			output_printf(&out, "\n");
			output_flush(&out, NULL);
			break;
		}
		answer = parse_answer(&line, work);
	}
	return answer;
}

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
	bool ask = work > 0 && watch >= 0 && terminal_is_foreground(STDIN_FILENO) &&
		   isatty(STDERR_FILENO);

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
