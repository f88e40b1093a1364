/*
 * The command has just had the terminal. Keys meant for it may still be on their way, and it can
 * make a terminal type, by asking for a status report. So waiting input is dropped, no answer is
 * the default, and only a whole line that is exactly an answer counts.
 */
#include "tools/sbxctl/question.h"

#include <signal.h>
#include <strings.h>
#include <termios.h>

#include "tools/cli/console.h"
#include "tools/cli/signals.h"
#include "tools/sbxctl/changes.h"

enum {
	MAX_LISTED = 20,
	ANY_WORK = SBX_WORK_CHANGES | SBX_WORK_COMMITS,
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

bool question_is_possible(void)
{
	return terminal_is_foreground(STDIN_FILENO) && isatty(STDERR_FILENO);
}

void question_list_work(struct invocation *call, unsigned work)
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

enum answer question_ask(unsigned work, int watch)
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
