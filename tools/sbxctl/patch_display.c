/*
 * A diff on a terminal. A file's lines are the sandbox's own bytes, and one carriage return or
 * escape sequence among them could hide a line from the person who is deciding whether to apply it.
 */
#include "tools/sbxctl/patch_display.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/platform.h"
#include "common/spawn.h"
#include "common/strv.h"
#include "common/text.h"
#include "common/units.h"
#include "tools/cli/handles.h"

enum {
	SHELL_CANNOT_RUN = 126,
	SHELL_NOT_FOUND = 127,
};

/* Starts zeroed. */
struct pager {
	pid_t pid; /* 0: there is none */
	int input;
	sigset_t saved_mask;
};

/* $SBX_PAGER, else $PAGER, else less. An empty value turns paging off. */
static int choose_pager(struct strv *argv)
{
	_cleanup_free_ char *less = NULL;
	const char *chosen = getenv("SBX_PAGER");

	if (!chosen)
		chosen = getenv("PAGER");
	if (chosen)
		return *chosen ? strv_add_all(argv, "/bin/sh", "-c", chosen) : 0;
	return find_program("less", &less) < 0 ? 0 : strv_add(argv, less);
}

/* Starts a pager that draws on @terminal, if there is one to start. */
static int pager_start(struct pager *pager, int terminal, struct sbx_error *err)
{
	_cleanup_strv_ struct strv argv = { 0 };
	_cleanup_strv_ struct strv env = { 0 };
	int fds[2];

	choose_pager(&argv);
	strv_extend(&env, (const char *const *)environ);
	/* Leave at once if it fits on the screen, show colours, and leave the text there. */
	if (!getenv("LESS"))
		strv_add(&env, "LESS=FRX");
	if (argv.failed || env.failed)
		return error_oom(err);
	if (argv.count == 0)
		return 0;

	int r = open_pipe(fds);
	if (r < 0)
		return error_errno(err, r, "cannot start the pager");

	_cleanup_close_ int read_end = fds[0];
	_cleanup_close_ int write_end = fds[1];
	const struct spawn spawn = {
		.argv = strv_items(&argv),
		.envp = strv_items(&env),
		.fds = (const int[]){ read_end, terminal, STDERR_FILENO },
		.fd_count = 3,
	};
	r = spawn_program(&spawn, &pager->pid, err);
	if (r < 0)
		return r;
	pager->input = take_fd(&write_end);

	/* Ctrl-C is for the pager. If it ended us, the shell would read the keys too. */
	sigset_t interrupts;
	sigemptyset(&interrupts);
	sigaddset(&interrupts, SIGINT);
	sigaddset(&interrupts, SIGQUIT);
	pthread_sigmask(SIG_BLOCK, &interrupts, &pager->saved_mask);
	return 0;
}

/* Ends the pager's input, and waits until the person has quit it. */
static int pager_finish(struct pager *pager, struct sbx_error *err)
{
	if (!pager->pid)
		return 0;

	closep(&pager->input);
	int status = spawn_wait(pager->pid);
	pager->pid = 0;
	pthread_sigmask(SIG_SETMASK, &pager->saved_mask, NULL);

	int code = status >= 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	if (code == SHELL_CANNOT_RUN || code == SHELL_NOT_FOUND)
		return error_set(
			err, -ENOEXEC,
			"the pager did not start; set SBX_PAGER to another, or to nothing");
	return 0;
}

enum patch_part {
	IN_HEADER,
	IN_HUNK,
	IN_STAT,
};

struct display {
	struct output out;
	struct console *console;
	struct pager pager;
	bool started;
	struct sbx_error pager_error;
	enum patch_part part;
	struct buffer line;
	struct strv notices; /* held back until the pager has left the screen */
};

static void print_styled(struct output *out, const char *style, const char *text, size_t size)
{
	if (size == 0)
		return;
	if (style)
		output_style(out, style);
	output_visible(out, text, size);
	if (style)
		output_style(out, STYLE_RESET);
}

/* Every line of a hunk has a prefix, so a file's text cannot pass for a header. */
static const char *style_of(enum patch_part *part, const char *line)
{
	if (text_after(line, "diff --git "))
		*part = IN_HEADER;
	else if (text_after(line, "@@"))
		*part = IN_HUNK;

	if (*part == IN_HEADER)
		return STYLE_BOLD;
	if (line[0] == '@')
		return STYLE_CYAN;
	if (line[0] == '+')
		return STYLE_GREEN;
	return line[0] == '-' ? STYLE_RED : NULL;
}

/* " path | 5 +++--" */
static void print_stat_line(struct output *out, const char *line, size_t size)
{
	size_t removed = size;

	while (removed > 0 && line[removed - 1] == '-')
		removed--;

	size_t added = removed;
	while (added > 0 && line[added - 1] == '+')
		added--;
	print_styled(out, NULL, line, added);
	print_styled(out, STYLE_GREEN, line + added, removed - added);
	print_styled(out, STYLE_RED, line + removed, size - removed);
}

static void print_line(struct display *display)
{
	const char *line = display->line.data ? display->line.data : "";

	if (display->part == IN_STAT)
		print_stat_line(&display->out, line, display->line.size);
	else
		print_styled(&display->out, style_of(&display->part, line), line,
			     display->line.size);
	output_write(&display->out, "\n", 1);
	buffer_truncate(&display->line, 0);
}

static int on_patch(void *userdata, const void *data, size_t size)
{
	struct display *display = userdata;
	const char *end = (const char *)data + size;

	/* An empty diff starts no pager. */
	if (!display->started && display->out.terminal) {
		display->started = true;
		console_end_progress(display->console);
		int r = pager_start(&display->pager, display->out.fd, &display->pager_error);
		if (r < 0)
			return r;
		if (display->pager.pid)
			display->out.fd = display->pager.input;
	}

	for (const char *at = data; at < end;) {
		const char *newline = memchr(at, '\n', (size_t)(end - at));

		if (buffer_append(&display->line, at, (size_t)((newline ? newline : end) - at)) < 0)
			return -ENOMEM;
		if (!newline)
			break;
		print_line(display);
		at = newline + 1;
	}
	return display->out.error;
}

int patch_produce(struct invocation *call, const char *const *paths, unsigned flags,
		  sbx_write_fn *write, void *userdata, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *against = NULL;
	struct sbx_diff_options options = SBX_DIFF_OPTIONS_INIT;
	uint64_t context = options.context;
	int r = 0;

	if (has_flag(call, FLAG_UNIFIED))
		r = parse_count(flag_value(call, FLAG_UNIFIED), 0, INT32_MAX, &context, err);
	if (r >= 0 && has_flag(call, FLAG_AGAINST))
		r = sbx_find(call->sbx, flag_value(call, FLAG_AGAINST), &against, err);
	if (r < 0)
		return r;

	options.since = flag_checkpoint(call, FLAG_SINCE);
	options.until = flag_checkpoint(call, FLAG_UNTIL);
	options.against = against;
	options.context = (unsigned)context;
	return sbx_diff_with(call->sandbox, &options, paths, flags, write, userdata, err);
}

static int show(struct display *display, struct invocation *call, const char *const *paths,
		unsigned flags, struct sbx_error *err)
{
	int r = patch_produce(call, paths, flags | SBX_DIFF_READABLE, on_patch, display, err);
	if (r >= 0)
		r = output_flush(&display->out, err);
	/* Quitting a pager early is no failure. */
	if (display->out.error == -EPIPE)
		r = 0;

	pager_finish(&display->pager, &display->pager_error);
	if (display->pager_error.code)
		return error_set(err, display->pager_error.code, "%s",
				 sbx_error_message(&display->pager_error));
	return r;
}

static bool colour_is(const struct invocation *call, const char *when)
{
	return has_flag(call, FLAG_COLOR) && streq(flag_value(call, FLAG_COLOR), when);
}

bool patch_colour_is_forced(const struct invocation *call)
{
	return colour_is(call, "") || colour_is(call, "always");
}

int patch_display(struct invocation *call, int fd, const char *const *paths, unsigned flags,
		  struct sbx_error *err)
{
	struct display display = {
		.console = &call->console,
		.part = flags & SBX_DIFF_STAT ? IN_STAT : IN_HEADER,
	};

	output_open(&display.out, fd, isatty(fd) ? "the terminal" : "standard output");
	display.out.colour =
		patch_colour_is_forced(call) || (display.out.colour && !colour_is(call, "never"));
	if (display.out.terminal && !has_flag(call, FLAG_NO_RENAMES))
		flags |= SBX_DIFF_RENAMES;
	console_hold_notices(call->sbx, &display.notices);
	int r = show(&display, call, paths, flags, err);
	console_attach(&call->console, call->sbx);

	STRV_FOREACH(notice, &display.notices)
		console_note(&call->console, "%s", notice);
	strv_clear(&display.notices);
	buffer_clear(&display.line);
	sbx_error_clear(&display.pager_error);
	output_clear(&display.out);
	return r;
}
