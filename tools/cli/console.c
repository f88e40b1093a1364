/* Lines and progress on stderr. Each goes out in one write, so threads do not interleave. */
#include "tools/cli/console.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

#define PREFIX "sbxctl: "
#define ERASE_LINE "\r\033[K"

enum {
	PROGRESS_DELAY_MS = 400, /* work that is over sooner shows nothing */
	PROGRESS_INTERVAL_MS = 100,
};

bool terminal_takes_escapes(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && streq(term, "dumb"));
}

bool terminal_takes_colour(int fd)
{
	const char *no_color = getenv("NO_COLOR");

	return terminal_takes_escapes(fd) && !(no_color && *no_color);
}

bool terminal_is_foreground(int fd)
{
	if (!isatty(fd))
		return false;

	/* There is no job control on a terminal that is not the controlling one. */
	pid_t group = tcgetpgrp(fd);
	return group < 0 || group == getpgrp();
}

int console_reserve_stdio(void)
{
	/* Stdout and stderr get different files, or a command's two would be relayed as one. */
	static const struct {
		const char *path;
		int mode;
	} substitutes[] = {
		[STDIN_FILENO] = { "/dev/null", O_RDONLY },
		[STDOUT_FILENO] = { "/dev/zero", O_RDONLY },
		[STDERR_FILENO] = { "/dev/null", O_WRONLY },
	};

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open(substitutes[fd].path, substitutes[fd].mode) != fd)
			return negative_errno();
	return 0;
}

/* A failure to write to stderr has nowhere to be reported. */
static void emit(const char *text)
{
	(void)write_all(STDERR_FILENO, text, strlen(text));
}

void console_end_progress(struct console *console)
{
	console->next_progress_ms = 0;
	if (atomic_exchange(&console->progress_shown, false))
		emit(ERASE_LINE);
}

static void print_line(struct console *console, const char *text)
{
	_cleanup_buffer_ struct buffer line = { 0 };

	buffer_append_string(&line, PREFIX);
	text_append_printable(&line, text, strlen(text));
	buffer_append_string(&line, "\n");
	console_end_progress(console);
	emit(line.failed ? PREFIX "out of memory\n" : line.data);
}

static _printf_(2, 0) void print_formatted(struct console *console, const char *format,
					   va_list arguments)
{
	_cleanup_free_ char *text = text_vformat(format, arguments);

	print_line(console, text ? text : "out of memory");
}

void console_note(struct console *console, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!console->quiet)
		print_formatted(console, format, arguments);
	va_end(arguments);
}

void console_loss(struct console *console, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_formatted(console, format, arguments);
	va_end(arguments);
}

void console_error(struct console *console, const struct sbx_error *err)
{
	print_line(console, sbx_error_message(err));
}

static void on_notice(void *userdata, const char *line)
{
	console_note(userdata, "%s", line);
}

static void on_progress(void *userdata, const char *activity, uint64_t done, uint64_t total)
{
	_cleanup_buffer_ struct buffer line = { 0 };
	struct console *console = userdata;
	uint64_t now = monotonic_ms();

	if (total > 0 && done >= total) {
		console_end_progress(console);
		return;
	}
	if (console->next_progress_ms == 0)
		console->next_progress_ms = now + PROGRESS_DELAY_MS;
	if (now < console->next_progress_ms)
		return;
	console->next_progress_ms = now + PROGRESS_INTERVAL_MS;

	buffer_printf(&line, ERASE_LINE PREFIX "%s: %" PRIu64, activity, done);
	if (total > 0)
		buffer_printf(&line, " of %" PRIu64 " (%" PRIu64 "%%)", total, done * 100 / total);
	if (line.failed || !terminal_is_foreground(STDERR_FILENO))
		return;
	console->progress_shown = true;
	emit(line.data);
}

void console_attach(struct console *console, struct sbx *sbx)
{
	sbx_set_notice(sbx, on_notice, console);
	if (!console->quiet && terminal_takes_escapes(STDERR_FILENO))
		sbx_set_progress(sbx, on_progress, console);
}

static void hold_notice(void *held, const char *line)
{
	strv_add(held, line);
}

void console_hold_notices(struct sbx *sbx, struct strv *held)
{
	sbx_set_notice(sbx, hold_notice, held);
	sbx_set_progress(sbx, NULL, NULL);
}

int console_dispose(struct console *console, struct sbx_sandbox *sandbox, unsigned flags,
		    struct sbx_error *err)
{
	bool quiet = console->quiet;

	console->quiet = false;
	int r = sbx_dispose(sandbox, flags, err);
	console->quiet = quiet;
	return r;
}
