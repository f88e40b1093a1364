/* The caller's terminal: its mode, its size and its keys. */
#include <signal.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/platform.h"
#include "launcher/helpers/supervisor/supervisor.h"

enum {
	/* Only a shell's process groups can be stopped. If ours still runs after this, go on. */
	SUSPEND_GRACE_MS = 300,
};

/* A terminal that does not control us has no background. */
static bool in_foreground(const struct terminal *terminal)
{
	pid_t group = tcgetpgrp(terminal->keyboard);

	return group < 0 || group == getpgrp();
}

static bool in_line_mode(int fd)
{
	struct termios settings;

	return tcgetattr(fd, &settings) < 0 || (settings.c_lflag & ICANON);
}

static bool output_is_piped(void)
{
	struct stat status;

	return fstat(STDOUT_FILENO, &status) == 0 &&
	       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void terminal_prepare(struct terminal *terminal, unsigned streams, struct init_start *start)
{
	*terminal = (struct terminal){ .streams = streams, .keyboard = -1, .master = -1 };
	if (!streams)
		return;

	terminal->keyboard = __builtin_ctz(streams);
	terminal->screen = streams > 1 ? __builtin_ctz(streams & ~1u) : STDIN_FILENO;
	terminal->shared = !(streams & 1) || output_is_piped() || !in_foreground(terminal);

	start->terminal_streams = streams;
	tcgetattr(terminal->keyboard, &start->settings);
	ioctl(terminal->screen, TIOCGWINSZ, &start->window);

	/* The real terminal goes on doing these, and they must not be done twice. */
	if (terminal->shared) {
		start->settings.c_lflag = (start->settings.c_lflag & ~(tcflag_t)ECHO) | ICANON;
		start->settings.c_oflag &= ~(tcflag_t)OPOST;
	}
}

static void make_raw(struct terminal *terminal)
{
	if (tcgetattr(terminal->keyboard, &terminal->saved) < 0)
		return;

	struct termios raw = terminal->saved;
	cfmakeraw(&raw);
	if (terminal->shared)
		raw.c_oflag = terminal->saved.c_oflag;
	terminal->raw = tcsetattr(terminal->keyboard, TCSANOW, &raw) == 0;
}

void terminal_restore(struct terminal *terminal)
{
	if (terminal->raw && in_foreground(terminal))
		tcsetattr(terminal->keyboard, TCSANOW, &terminal->saved);
	terminal->raw = false;
}

bool terminal_refresh(struct terminal *terminal)
{
	struct winsize window;

	if (terminal->master < 0)
		return false;

	/* The kernel signals the command only if the size differs. */
	if (ioctl(terminal->screen, TIOCGWINSZ, &window) == 0)
		ioctl(terminal->master, TIOCSWINSZ, &window);

	bool foreground = in_foreground(terminal);
	if (terminal->suspended_at_ms)
		return foreground && monotonic_ms() - terminal->suspended_at_ms > SUSPEND_GRACE_MS;

	if (!foreground || (terminal->shared && in_line_mode(terminal->master)))
		terminal_restore(terminal);
	else if (!terminal->raw)
		make_raw(terminal);
	return false;
}

static bool may_read(const struct terminal *terminal)
{
	if (terminal->master < 0 || terminal->write_only || terminal->suspended_at_ms ||
	    !in_foreground(terminal))
		return false;

	/* A pager further down the pipeline leaves line mode, and the keys are then its own. */
	return terminal->raw || ((terminal->streams & 1) && in_line_mode(terminal->keyboard));
}

struct pollfd terminal_wanted(const struct terminal *terminal)
{
	if (terminal->typed_size > 0)
		return (struct pollfd){ terminal->master, POLLOUT, 0 };
	return (struct pollfd){ may_read(terminal) ? terminal->keyboard : -1, POLLIN, 0 };
}

static void read_keys(struct terminal *terminal)
{
	struct pollfd ready = { terminal->keyboard, POLLIN, 0 };
	struct termios settings;

	if (!may_read(terminal) || poll(&ready, 1, 0) <= 0)
		return;

	ssize_t n = read(terminal->keyboard, terminal->typed, sizeof(terminal->typed));
	if (n > 0) {
		terminal->typed_size = (size_t)n;
	} else if (ready.revents & (POLLHUP | POLLERR)) {
		/* A command that outlives SIGHUP must find its own terminal gone too. */
		closep(&terminal->master);
	} else if (n < 0 && errno == EBADF) {
		terminal->write_only = true;
	} else if (n == 0 && tcgetattr(terminal->master, &settings) == 0) {
		terminal->typed[0] = (char)settings.c_cc[VEOF];
		terminal->typed_size = 1;
	}
}

static bool typed_interrupt(const struct terminal *terminal)
{
	struct termios settings;

	return tcgetattr(terminal->master, &settings) == 0 && (settings.c_lflag & ISIG) &&
	       (memchr(terminal->typed, settings.c_cc[VINTR], terminal->typed_size) ||
		memchr(terminal->typed, settings.c_cc[VQUIT], terminal->typed_size));
}

bool terminal_pump(struct terminal *terminal)
{
	if (terminal->typed_size == 0)
		read_keys(terminal);
	if (terminal->typed_size == 0)
		return false;

	bool interrupt = typed_interrupt(terminal);
	ssize_t n = write(terminal->master, terminal->typed, terminal->typed_size);
	if (n < 0 && errno != EAGAIN && errno != EINTR)
		terminal->typed_size = 0;
	if (n > 0) {
		terminal->typed_size -= (size_t)n;
		memmove(terminal->typed, terminal->typed + n, terminal->typed_size);
	}
	return interrupt;
}

void terminal_suspend(struct terminal *terminal)
{
	/* Without raw mode, the real terminal has stopped the process group by itself. */
	if (!terminal->raw)
		return;

	terminal_restore(terminal);
	terminal->suspended_at_ms = monotonic_ms();
	kill(0, SIGTSTP);
}
