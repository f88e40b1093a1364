/* Asking on the terminal that an untrusted command has just had. */
#include "tools/sbxctl/question.h"

#include <signal.h>
#include <strings.h>
#include <termios.h>

#include "tools/cli/ignored.h"
#include "tools/cli/signals.h"
#include "tools/sbxctl/report.h"

enum {
	MAX_LISTED = 20,
};

static const struct choice {
	const char *word; /* or its first letter */
	enum answer answer;
	unsigned needs_any;
	unsigned needs_all;
} choices[] = {
	{ "apply", ANSWER_APPLY, HOLDS_FILES, 0 },
	{ "changes", ANSWER_CHANGES, HOLDS_FILES, HOLDS_FILES },
	{ "fetch", ANSWER_FETCH, SBX_WORK_COMMITS, 0 },
	{ "keep", ANSWER_KEEP, HOLDS_ANYTHING, 0 },
	{ "discard", ANSWER_DISCARD, HOLDS_ANYTHING, 0 },
	{ "view", ANSWER_VIEW, HOLDS_FILES, 0 },
};

static bool is_offered(const struct choice *choice, unsigned holds)
{
	return (holds & choice->needs_any) && (holds & choice->needs_all) == choice->needs_all;
}

static void list_changes(struct output *out, const char *id, const struct sbx_changes *changes)
{
	size_t count = sbx_changes_count(changes);

	output_printf(out, "sbxctl: %s changed %zu path%s:\n", id, count, plural(count));
	for (size_t i = 0; i < count && i < MAX_LISTED; i++) {
		output_printf(out, "  ");
		changes_print_entry(out, sbx_changes_kind(changes, i),
				    sbx_changes_path(changes, i));
		output_printf(out, "\n");
	}
	if (count > MAX_LISTED)
		output_printf(out, "  and %zu more\n", count - MAX_LISTED);
}

void question_introduce(struct invocation *call, unsigned holds)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	_cleanup_free_ char *ignored = NULL;
	_cleanup_output_ struct output out;
	const char *id = sbx_sandbox_label(call->sandbox);

	output_open(&out, STDERR_FILENO, "the terminal");
	/* The command may have left the text invisible. */
	output_style(&out, STYLE_RESET);
	if (holds & HOLDS_FILES && sbx_status(call->sandbox, NULL, 0, &changes, NULL) >= 0)
		ignored = ignored_to_text(changes);
	if (holds & SBX_WORK_CHANGES && changes)
		list_changes(&out, id, changes);
	if (holds & HOLDS_IGNORED_OUTPUT && ignored)
		output_printf(&out, "sbxctl: %s holds ignored output: %s\n", id, ignored);
	if ((holds & HOLDS_FILES) == HOLDS_FILES)
		output_printf(&out, "sbxctl: 'apply' takes both, and 'changes' only the changes\n");
	if (holds & SBX_WORK_COMMITS)
		output_printf(&out,
			      "sbxctl: %s holds commits that were not fetched, stashes or "
			      "staged files\n",
			      id);
	console_end_progress(&call->console);
	output_flush(&out, NULL);
}

static int prompt(struct output *out, unsigned holds)
{
	const char *separator = "sbxctl: ";

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		if (is_offered(&choices[i], holds)) {
			output_printf(out, "%s%s", separator, choices[i].word);
			separator = ", ";
		}
	}
	separator = "? [";
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		if (is_offered(&choices[i], holds)) {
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

static enum answer parse_answer(const struct buffer *line, unsigned holds)
{
	for (size_t i = 0; line->size > 0 && i < ARRAY_SIZE(choices); i++) {
		const char *word = choices[i].word;

		if (is_offered(&choices[i], holds) &&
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
 * The command has just had the terminal. Keys meant for it may still be on their way, and it can
 * make a terminal type, by asking for a status report. So waiting input is dropped, no answer is
 * the default, and only a whole line that is exactly an answer counts.
 */
enum answer question_ask(unsigned holds, int watch)
{
	_cleanup_output_ struct output out;
	enum answer answer = ANSWER_NONE;

	if (was_asked_to_end(watch))
		return ANSWER_NONE;

	output_open(&out, STDERR_FILENO, "the terminal");
	while (answer == ANSWER_NONE) {
		_cleanup_buffer_ struct buffer line = { 0 };

		tcflush(STDIN_FILENO, TCIFLUSH);
		if (prompt(&out, holds) < 0 || !read_line(watch, &line)) {
			output_printf(&out, "\n");
			output_flush(&out, NULL);
			break;
		}
		answer = parse_answer(&line, holds);
	}
	return answer;
}
