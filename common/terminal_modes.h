/* The lasting switches of a terminal that a program's output has set: to repeat, or to undo. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"
#include "common/escape.h"

enum {
	KEYBOARD_STACK_SIZE = 16,
};

/* The flags of kitty's keyboard protocol. Entry 0 holds those from before any push. */
struct keyboard_stack {
	int flags[KEYBOARD_STACK_SIZE];
	int depth;
};

/* Zeroed, it is a terminal as a shell leaves it. */
struct terminal_modes {
	uint32_t changed; /* a bit for each switch that differs from its usual setting */
	bool alternate_screen;
	int cursor_shape;
	int modify_other_keys;
	int region_top, region_bottom;	    /* of scrolling, from 1; 0 is the screen's edge */
	struct keyboard_stack keyboards[2]; /* each screen has its own */
};

void terminal_modes_update(struct terminal_modes *modes, const struct escape *escape);
/* The same for a piece of a stream. */
void terminal_modes_scan(struct terminal_modes *modes, struct escape_scanner *scanner,
			 const char *data, size_t size);

/* Appends what takes a usual terminal to the screen of @modes. A picture of that may follow. */
void terminal_modes_append_screen(const struct terminal_modes *modes, struct buffer *to);
/* Appends what sets all the rest. A scrolling region moves the cursor home. */
void terminal_modes_append_switches(const struct terminal_modes *modes, struct buffer *to);
/* Appends what makes the terminal a usual one again, with plain text. */
void terminal_modes_append_undo(const struct terminal_modes *modes, struct buffer *to);
