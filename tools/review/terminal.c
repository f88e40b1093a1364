/*
 * curses draws, and follows the window's size. It cannot be called from a signal handler, so the
 * bytes that restore the terminal are worked out beforehand, for a handler to write.
 */
#include "tools/review/terminal.h"

#include <poll.h>
#include <signal.h>
#include <termios.h>

#include "common/file.h"
#include "tools/cli/console.h"

#include <term.h>

enum {
	DEFAULT_COLOUR = -1,
	ESCAPE_DELAY_MS = 50,
	PAUSE_MS = 400,
};

static const struct {
	short colour;
	attr_t with_colour, without;
} looks[LOOK_COUNT] = {
	[LOOK_PLAIN] = { DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[LOOK_FAINT] = { DEFAULT_COLOUR, A_DIM, A_DIM },
	[LOOK_TITLE] = { DEFAULT_COLOUR, A_BOLD, A_BOLD },
	[LOOK_ADDED] = { COLOR_GREEN, A_NORMAL, A_BOLD },
	[LOOK_REMOVED] = { COLOR_RED, A_NORMAL, A_NORMAL },
	[LOOK_ADDED_WORD] = { COLOR_GREEN, A_REVERSE, A_REVERSE },
	[LOOK_REMOVED_WORD] = { COLOR_RED, A_REVERSE, A_REVERSE },
	[LOOK_HUNK] = { COLOR_CYAN, A_NORMAL, A_NORMAL },
	[LOOK_CHOSEN] = { COLOR_GREEN, A_BOLD, A_BOLD },
	[LOOK_WARNING] = { COLOR_YELLOW, A_NORMAL, A_BOLD },
	[LOOK_ESCAPE] = { COLOR_MAGENTA, A_REVERSE | A_BOLD, A_REVERSE | A_UNDERLINE },
	[LOOK_MATCH] = { COLOR_YELLOW, A_REVERSE, A_UNDERLINE | A_BOLD },
	[LOOK_BAR] = { DEFAULT_COLOUR, A_REVERSE, A_REVERSE },
	[LOOK_CURSOR] = { COLOR_CYAN, A_REVERSE, A_REVERSE | A_BOLD },
};

/* A signal handler takes no argument of ours. This is written only by terminal_open(). */
static struct {
	SCREEN *screen;
	bool colour;
	struct termios modes;
	char restore[256];
	size_t restore_size;
} saved;

static const int fatal_signals[] = {
	SIGHUP,	 SIGINT,  SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2,
	SIGPIPE, SIGXCPU, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,
};

static void restore_and_die(int signo)
{
	/* While suspended, the terminal is restored already, and is someone else's. */
	if (terminal_is_foreground(STDIN_FILENO)) {
		(void)write_all(STDOUT_FILENO, saved.restore, saved.restore_size);
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved.modes);
	}
	(void)raise(signo);
}

static void handle_fatal_signals(void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND }, before;

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		if (sigaction(fatal_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &action, NULL);
}

static int add_restore_byte(int byte)
{
	if (saved.restore_size < sizeof(saved.restore))
		saved.restore[saved.restore_size++] = (char)byte;
	return byte;
}

static void prepare_restore(void)
{
	const char *const sequences[] = { exit_attribute_mode, cursor_normal, keypad_local,
					  exit_ca_mode };

	for (size_t i = 0; i < ARRAY_SIZE(sequences); i++)
		if (sequences[i])
			tputs(sequences[i], 1, add_restore_byte);
}

static void set_modes(void)
{
	struct termios modes;

	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	/* Ctrl-Z comes as a key, so that the terminal is restored before a parent stops too. */
	if (tcgetattr(STDIN_FILENO, &modes) == 0) {
		modes.c_cc[VSUSP] = _POSIX_VDISABLE;
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
		def_prog_mode();
	}

	saved.colour = terminal_takes_colour(STDOUT_FILENO) && has_colors() &&
		       start_color() == OK && use_default_colors() == OK;
	for (int look = 0; saved.colour && look < LOOK_COUNT; look++)
		init_pair((short)(look + 1), looks[look].colour, DEFAULT_COLOUR);
}

int terminal_open(struct sbx_error *err)
{
	/* A background job stops here, and then finds the modes that the shell gives a program. */
	if (tcdrain(STDIN_FILENO) < 0 || tcgetattr(STDIN_FILENO, &saved.modes) < 0)
		return error_errno(err, negative_errno(), "cannot use the terminal");

	handle_fatal_signals(restore_and_die);
	/* An exported LINES or COLUMNS would fix the size for good. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	saved.screen = newterm(NULL, stdout, stdin);
	if (!saved.screen || !cursor_address) {
		terminal_close();
		return error_set(
			err, -ENOTTY,
			"cannot draw on a terminal of type '%s': set TERM to another, such "
			"as xterm, or use `sbxctl diff`",
			getenv("TERM") ?: "");
	}
	prepare_restore();
	set_modes();
	return 0;
}

void terminal_close(void)
{
	if (saved.screen) {
		flushinp();
		endwin();
		delscreen(TAKE_PTR(saved.screen));
	}
	handle_fatal_signals(SIG_DFL);
}

void terminal_use(enum look look)
{
	if (saved.colour)
		attr_set(looks[look].with_colour, (short)(look + 1), NULL);
	else
		attr_set(looks[look].without, 0, NULL);
}

static void suspend(void)
{
	struct sigaction of_curses;

	endwin();
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &of_curses);
	kill(0, SIGTSTP);
	sigaction(SIGTSTP, &of_curses, NULL);
	refresh();
}

/* A sequence that curses does not know, such as a terminal's report, must not pass for keys. */
static int after_escape(void)
{
	int key = getch();

	if (key == ERR)
		return KEY_ESCAPE;
	if (key == '[' || key == 'O')
		while ((key = getch()) != ERR && (key < '@' || key > '~'))
			continue;
	else
		flushinp();
	return KEY_NONE;
}

bool terminal_has_input(void)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) > 0;
}

int terminal_key(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	int key = getch();

	if (key == ERR) {
		if (poll(&input, 1, PAUSE_MS) > 0 && (input.revents & ~POLLIN))
			return KEY_HANGUP;
		key = getch();
	}

	switch (key) {
	case ERR:
		return KEY_NONE;
	case KEY_ESCAPE:
		return after_escape();
	case KEY_ENTER:
	case '\r':
		return '\n';
	case '\b':
	case 0x7f:
		return KEY_BACKSPACE;
	case CONTROL('z'):
		suspend();
		return KEY_RESIZE;
	case CONTROL('l'):
		clearok(curscr, true);
		return KEY_RESIZE;
	default:
		return key;
	}
}
