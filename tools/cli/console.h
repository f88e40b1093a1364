/*
 * What a tool says to a person: lines on stderr behind "sbxctl: ", and progress on a terminal.
 * Control characters in a line are escaped. Any thread may call.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/strv.h"

enum exit_status {
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2,
	STATUS_REFUSED = 125, /* of a verb that otherwise exits as its command did */
};

/* Starts zeroed. */
struct console {
	bool quiet; /* drop all but errors and warnings of loss */
	_Atomic uint64_t next_progress_ms;
	atomic_bool progress_shown;
};

/*
 * Fills the gaps among descriptors 0, 1 and 2, so that no file opened later is taken for one of
 * them. Input then is empty, results fail to be written, and diagnostics are dropped. Call it first
 * in main().
 */
int console_reserve_stdio(void);

/* Prints the library's notices; and its progress, if stderr is a terminal. */
void console_attach(struct console *console, struct sbx *sbx);
/* Adds the notices to @held instead, and shows no progress, until console_attach(). */
void console_hold_notices(struct sbx *sbx, struct strv *held);
/* sbx_dispose(). Its notice of what went to the trash is printed even with -q. */
int console_dispose(struct console *console, struct sbx_sandbox *sandbox, unsigned flags,
		    struct sbx_error *err);

/* Takes the progress line off the screen. */
void console_end_progress(struct console *console);

_printf_(2, 3) void console_note(struct console *console, const char *format, ...);
/* Says that something the user may want was left behind, even with -q. */
_printf_(2, 3) void console_loss(struct console *console, const char *format, ...);
void console_error(struct console *console, const struct sbx_error *err);

/* A terminal that understands cursor and colour sequences. */
bool terminal_takes_escapes(int fd);
/* The same, unless NO_COLOR is set. */
bool terminal_takes_colour(int fd);
/* A terminal that this process may read and draw on: it is not a background job there. */
bool terminal_is_foreground(int fd);
