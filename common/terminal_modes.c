/* The sequences are xterm's, and those of kitty's keyboard protocol. */
#include "common/terminal_modes.h"

enum {
	/* A terminal reports the mouse in one way at a time. These are the first rows below. */
	MOUSE_BITS = 0xf,
	KEYPAD_BIT = 1 << 30,
};

static const struct mode_switch {
	const char *leader;
	int number;
	bool usually_on;
	bool soft_reset; /* DECSTR sets it back */
} switches[] = {
	{ "?", 9, false, false },    /* mouse: presses */
	{ "?", 1000, false, false }, /* mouse: releases too */
	{ "?", 1002, false, false }, /* mouse: drags too */
	{ "?", 1003, false, false }, /* mouse: all motion */
	{ "?", 1005, false, false }, /* mouse positions in UTF-8 */
	{ "?", 1015, false, false }, /* mouse positions as urxvt has them */
	{ "?", 1006, false, false }, /* mouse positions in SGR's form */
	{ "?", 1016, false, false }, /* mouse positions in pixels */
	{ "", 4, false, true },	     /* insert */
	{ "?", 1, false, true },     /* application cursor keys */
	{ "?", 5, false, false },    /* reverse video */
	{ "?", 7, true, true },	     /* wrap at the right edge */
	{ "?", 25, true, true },     /* show the cursor */
	{ "?", 69, false, true },    /* left and right margins */
	{ "?", 1004, false, false }, /* report focus */
	{ "?", 2004, false, false }, /* bracketed paste */
	{ "?", 2026, false, false }, /* synchronized output */
	{ "?", 2031, false, false }, /* report a change of colour scheme */
	{ "?", 2048, false, false }, /* report a change of size */
};

static void set_switch(struct terminal_modes *modes, char leader, int number, bool on)
{
	if (leader == '?' && (number == 47 || number == 1047 || number == 1049))
		modes->alternate_screen = on;
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		uint32_t bit = 1u << i;

		if (switches[i].leader[0] != leader || switches[i].number != number)
			continue;
		modes->changed &= ~(bit & MOUSE_BITS ? MOUSE_BITS : bit);
		if (on != switches[i].usually_on)
			modes->changed |= bit;
	}
}

static void reset_softly(struct terminal_modes *modes)
{
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (switches[i].soft_reset)
			modes->changed &= ~(1u << i);
	modes->changed &= ~(uint32_t)KEYPAD_BIT;
	modes->region_top = modes->region_bottom = 0;
}

static void update_keyboard(struct keyboard_stack *stack, const struct escape *escape)
{
	int value = escape_parameter(escape, 0, escape->leader == '<');
	int *flags = &stack->flags[stack->depth];

	if (escape->leader == '>') {
		if (stack->depth + 1 < KEYBOARD_STACK_SIZE)
			stack->depth++;
		stack->flags[stack->depth] = value;
	} else if (escape->leader == '<' && value > stack->depth) {
		*stack = (struct keyboard_stack){ 0 };
	} else if (escape->leader == '<') {
		stack->depth -= value;
	} else if (escape->leader == '=') {
		int how = escape_parameter(escape, 1, 1);

		*flags = how == 2 ? *flags | value : how == 3 ? *flags & ~value : value;
	}
}

static void update_by_control(struct terminal_modes *modes, const struct escape *escape)
{
	int first = escape_parameter(escape, 0, 0);

	if (escape->intermediate == ' ' && escape->final == 'q') {
		modes->cursor_shape = first;
	} else if (escape->intermediate == '!' && escape->final == 'p') {
		reset_softly(modes);
	} else if (escape_is(escape, escape->leader, 'h') ||
		   escape_is(escape, escape->leader, 'l')) {
		for (size_t i = 0; i < escape->count; i++)
			set_switch(modes, escape->leader, escape->parameters[i].value,
				   escape->final == 'h');
	} else if (escape_is(escape, escape->leader, 'u')) {
		update_keyboard(&modes->keyboards[modes->alternate_screen], escape);
	} else if ((escape_is(escape, '>', 'm') || escape_is(escape, '>', 'n')) &&
		   escape_parameter(escape, 0, 4) == 4) {
		modes->modify_other_keys = escape_parameter(escape, 1, 0);
	} else if (escape_is(escape, 0, 'r')) {
		modes->region_top = first;
		modes->region_bottom = escape_parameter(escape, 1, 0);
	}
}

void terminal_modes_update(struct terminal_modes *modes, const struct escape *escape)
{
	if (escape->kind == ESCAPE_CONTROL)
		update_by_control(modes, escape);
	if (escape->kind != ESCAPE_SIMPLE || escape->intermediate)
		return;
	if (escape->final == '=')
		modes->changed |= KEYPAD_BIT;
	else if (escape->final == '>')
		modes->changed &= ~(uint32_t)KEYPAD_BIT;
	else if (escape->final == 'c')
		*modes = (struct terminal_modes){ 0 };
}

void terminal_modes_scan(struct terminal_modes *modes, struct escape_scanner *scanner,
			 const char *data, size_t size)
{
	struct escape escape;

	while (escape_next(scanner, &data, &size, &escape))
		terminal_modes_update(modes, &escape);
}

static void append_keyboard(const struct keyboard_stack *stack, struct buffer *to)
{
	if (stack->flags[0])
		buffer_printf(to, "\033[=%du", stack->flags[0]);
	for (int i = 1; i <= stack->depth; i++)
		buffer_printf(to, "\033[>%du", stack->flags[i]);
}

static void append_keyboard_undo(const struct keyboard_stack *stack, struct buffer *to)
{
	if (stack->depth)
		buffer_printf(to, "\033[<%du", stack->depth);
	if (stack->flags[0])
		buffer_append_string(to, "\033[=0u");
}

static void append_changed(const struct terminal_modes *modes, bool undo, struct buffer *to)
{
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (modes->changed & (1u << i))
			buffer_printf(to, "\033[%s%d%c", switches[i].leader, switches[i].number,
				      switches[i].usually_on == undo ? 'h' : 'l');
	if (modes->changed & KEYPAD_BIT)
		buffer_append_string(to, undo ? "\033>" : "\033=");
	if (modes->cursor_shape)
		buffer_printf(to, "\033[%d q", undo ? 0 : modes->cursor_shape);
	if (modes->modify_other_keys)
		buffer_printf(to, "\033[>4;%dm", undo ? 0 : modes->modify_other_keys);
}

void terminal_modes_append_screen(const struct terminal_modes *modes, struct buffer *to)
{
	append_keyboard(&modes->keyboards[0], to);
	if (modes->alternate_screen) {
		buffer_append_string(to, "\033[?1049h");
		append_keyboard(&modes->keyboards[1], to);
	}
}

void terminal_modes_append_switches(const struct terminal_modes *modes, struct buffer *to)
{
	append_changed(modes, false, to);
	if (modes->region_bottom)
		buffer_printf(to, "\033[%d;%dr", modes->region_top, modes->region_bottom);
	else if (modes->region_top)
		buffer_printf(to, "\033[%dr", modes->region_top);
}

void terminal_modes_append_undo(const struct terminal_modes *modes, struct buffer *to)
{
	if (modes->alternate_screen) {
		append_keyboard_undo(&modes->keyboards[1], to);
		buffer_append_string(to, "\033[?1049l");
	}
	append_keyboard_undo(&modes->keyboards[0], to);
	if (modes->region_top || modes->region_bottom)
		buffer_append_string(to, "\0337\033[r\0338");
	append_changed(modes, true, to);
	buffer_append_string(to, "\033(B\017\033[m");
}
