/* Having the terminal, and giving it back however the program ends. */
#pragma once

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "common/error.h"
#include "tools/review/look.h"

#define CONTROL(letter) ((letter)&0x1f)

enum {
	KEY_NONE = 0, /* the reader has paused */
	KEY_ESCAPE = 033,
	KEY_HANGUP = KEY_MAX + 1000, /* the terminal is gone */
};

int terminal_open(struct sbx_error *err);
void terminal_close(void);

/*
 * The next byte or KEY_*, if one comes soon. Enter is always '\n', and Backspace
 * KEY_BACKSPACE. Ctrl-Z and Ctrl-L are dealt with here, and give KEY_RESIZE.
 */
int terminal_key(void);
bool terminal_has_input(void);

/* For what is drawn next. */
void terminal_use(enum look look);
