/*
 * libvterm keeps the cells. This file keeps what it does not: the scrollback, the modes, and the
 * main screen while the alternate one shows. libvterm is given only whole characters and whole
 * sequences, and of those only the ones that it handles soundly.
 *
 * A resize draws the screen into a new libvterm. Lines then wrap instead of being cut.
 */
#include "launcher/helpers/session/screen.h"

#include <limits.h>
#include <stdio.h>

#include "common/terminal_modes.h"
#include "common/text.h"

enum {
	SCROLLBACK_LINES = 10000,
	SCROLLBACK_BYTES = 4 << 20,
	USUAL_ROWS = 24,
	USUAL_COLUMNS = 80,
	MAX_ROWS = 500,
	MAX_COLUMNS = 1000,
	VTERM_MAX_PARAMETERS = 15,
	/* libvterm puts four bytes on its stack for each of a run of text. */
	VTERM_MAX_TEXT = 1024,
};

/* A ring of lines, where NULL is a blank one. */
struct scrollback {
	char *lines[SCROLLBACK_LINES];
	size_t first, count, bytes;
};

struct screen {
	VTerm *vterm;
	int rows, columns;
	struct escape_scanner scanner;
	struct buffer unfinished; /* text, between calls only the start of a character */
	char repeatable;	  /* the last thing written, if that was an ASCII character */
	struct terminal_modes modes;
	struct page main_page; /* while the alternate screen shows */
	struct buffer title;   /* the sequence that set it, without its end */
	struct scrollback scrollback;
	struct buffer *replies; /* during screen_write() */
};

static void scrollback_drop(struct scrollback *scrollback)
{
	char *oldest = scrollback->lines[scrollback->first];

	scrollback->bytes -= oldest ? strlen(oldest) : 0;
	scrollback->first = (scrollback->first + 1) % SCROLLBACK_LINES;
	scrollback->count--;
	free(oldest);
}

static void scrollback_clear(struct scrollback *scrollback)
{
	while (scrollback->count > 0)
		scrollback_drop(scrollback);
}

/* Takes @text. */
static void scrollback_add(struct scrollback *scrollback, char *text)
{
	while (scrollback->count == SCROLLBACK_LINES || scrollback->bytes > SCROLLBACK_BYTES)
		scrollback_drop(scrollback);
	scrollback->lines[(scrollback->first + scrollback->count++) % SCROLLBACK_LINES] = text;
	scrollback->bytes += text ? strlen(text) : 0;
}

static int on_line_scrolled_out(int columns, const VTermScreenCell *cells, void *userdata)
{
	struct screen *screen = userdata;

	scrollback_add(&screen->scrollback, line_from_cells(cells, columns).text);
	return 1;
}

/* libvterm changes a property, such as which screen shows, only if this agrees. */
static int on_property(VTermProp property, VTermValue *value, void *userdata)
{
	(void)property, (void)value, (void)userdata;
	return 1;
}

static void on_reply(const char *data, size_t size, void *userdata)
{
	struct screen *screen = userdata;

	if (screen->replies)
		buffer_append(screen->replies, data, size);
}

/* Starts again with a blank terminal, but for the scrollback. */
static void renew(struct screen *screen, int rows, int columns)
{
	static const VTermScreenCallbacks callbacks = {
		.settermprop = on_property,
		.sb_pushline = on_line_scrolled_out,
	};

	if (screen->vterm)
		vterm_free(screen->vterm);
	screen->vterm = vterm_new(rows, columns);
	screen->rows = rows;
	screen->columns = columns;
	screen->modes = (struct terminal_modes){ 0 };
	screen->scanner.size = 0;
	buffer_clear(&screen->unfinished);
	page_clear(&screen->main_page);

	vterm_set_utf8(screen->vterm, 1);
	vterm_output_set_callback(screen->vterm, on_reply, screen);

	VTermScreen *cells = vterm_obtain_screen(screen->vterm);
	vterm_screen_set_callbacks(cells, &callbacks, screen);
	vterm_screen_enable_altscreen(cells, 1);
	vterm_screen_reset(cells, 1);
}

struct screen *screen_new(void)
{
	struct screen *screen = calloc(1, sizeof(*screen));

	if (screen)
		renew(screen, USUAL_ROWS, USUAL_COLUMNS);
	return screen;
}

void screen_free(struct screen *screen)
{
	vterm_free(screen->vterm);
	buffer_clear(&screen->unfinished);
	buffer_clear(&screen->title);
	page_clear(&screen->main_page);
	scrollback_clear(&screen->scrollback);
	free(screen);
}

static void write_whole_characters(struct screen *screen, const char *data, size_t size)
{
	size_t start = 0;

	/* The C1 controls are left out, since libvterm gives them a width of -1. */
	for (size_t i = 0; i + 1 < size; i++) {
		if ((uint8_t)data[i] == 0xc2 && (uint8_t)data[i + 1] >> 5 == 0x80 >> 5) {
			vterm_input_write(screen->vterm, data + start, i - start);
			start = i + 2;
		}
	}
	vterm_input_write(screen->vterm, data + start, size - start);
}

static void write_text(struct screen *screen, const char *data, size_t size)
{
	struct buffer *text = &screen->unfinished;

	for (size_t step; size > 0; data += step, size -= step) {
		step = size < VTERM_MAX_TEXT ? size : VTERM_MAX_TEXT;
		if (buffer_append(text, data, step) < 0)
			return;

		size_t whole = text->size - utf8_unfinished_tail(text->data, text->size);
		write_whole_characters(screen, text->data, whole);
		buffer_consume(text, whole);
	}
}

/* CAN ends what libvterm may take to have begun, as it does a control sequence at ESC % [. */
static void write_sequence(struct screen *screen, const struct escape *escape)
{
	vterm_input_write(screen->vterm, escape->data, escape->size);
	vterm_input_write(screen->vterm, "\030", 1);
}

static void write_private_mode(struct screen *screen, int number, char final)
{
	char text[32];
	int size = snprintf(text, sizeof(text), "\033[?%d%c", number, final);

	vterm_input_write(screen->vterm, text, (size_t)size);
}

static void write_control(struct screen *screen, const struct escape *escape)
{
	if (escape_is(escape, 0, 'm')) {
		pen_update(screen->vterm, escape);
	} else if (escape_is(escape, '?', 'h') || escape_is(escape, '?', 'l')) {
		/* Origin, wrapping, margins and the saved cursor are those that move text. */
		for (size_t i = 0; i < escape->count; i++) {
			int number = escape->parameters[i].value;

			if (number == 6 || number == 7 || number == 69 || number == 1048)
				write_private_mode(screen, number, escape->final);
		}
	} else if (escape_is(escape, 0, 'J') && escape_parameter(escape, 0, 0) == 3) {
		scrollback_clear(&screen->scrollback);
	} else if (escape->final == 'b') {
		/* libvterm's own REP can loop for ever. */
		for (int i = 0;
		     screen->repeatable && i < escape_parameter(escape, 0, 1) && i < MAX_COLUMNS;
		     i++)
			write_text(screen, &screen->repeatable, 1);
	} else if (escape->count <= VTERM_MAX_PARAMETERS && escape->intermediate != '$') {
		write_sequence(screen, escape);
	}
}

static bool sets_title(const struct escape *escape)
{
	return escape->final == ']' && escape->size >= 4 && escape->data[3] == ';' &&
	       (escape->data[2] == '0' || escape->data[2] == '2');
}

static void write_piece(struct screen *screen, const struct escape *escape)
{
	bool was_alternate = screen->modes.alternate_screen;
	char last = escape->data[escape->size - 1];

	terminal_modes_update(&screen->modes, escape);
	if (screen->modes.alternate_screen != was_alternate) {
		page_clear(&screen->main_page);
		if (!was_alternate)
			page_capture(screen->vterm, INT_MAX, &screen->main_page);
		write_private_mode(screen, 1049, was_alternate ? 'l' : 'h');
	}

	if (escape->kind == ESCAPE_TEXT) {
		write_text(screen, escape->data, escape->size);
	} else if (escape->kind == ESCAPE_CONTROL) {
		write_control(screen, escape);
	} else if (escape->kind == ESCAPE_SIMPLE) {
		write_sequence(screen, escape);
	} else if (sets_title(escape)) {
		buffer_truncate(&screen->title, 0);
		buffer_append(&screen->title, escape->data, escape->size);
	}
	screen->repeatable =
		(char)(escape->kind == ESCAPE_TEXT && last >= ' ' && last <= '~' ? last : 0);
}

void screen_write(struct screen *screen, const char *data, size_t size, struct buffer *replies)
{
	struct escape escape;

	screen->replies = replies;
	while (escape_next(&screen->scanner, &data, &size, &escape))
		write_piece(screen, &escape);
	screen->replies = NULL;
}

/* For a terminal of that size whose cursor starts a line, with nothing below it. */
static void draw_pages(const struct screen *screen, int rows, int columns, struct buffer *to)
{
	_cleanup_(page_clear) struct page page = { 0 };
	const struct terminal_modes *modes = &screen->modes;
	const struct pen pen = pen_current(screen->vterm);
	bool alternate = modes->alternate_screen;

	page_capture(screen->vterm, alternate ? columns : INT_MAX, &page);
	page_append_flowing(alternate ? &screen->main_page : &page, rows, columns, to);
	terminal_modes_append_screen(modes, to);
	if (alternate)
		page_append_placed(&page, rows, to);
	terminal_modes_append_switches(modes, to);
	if (alternate || modes->region_top || modes->region_bottom)
		buffer_printf(to, "\033[%d;%dH", page.cursor.row + 1, page.cursor.col + 1);
	pen_append(&pen, to);

	/* The output that comes next finishes these. */
	if (screen->unfinished.size > 0)
		buffer_append(to, screen->unfinished.data, screen->unfinished.size);
	buffer_append(to, screen->scanner.bytes, screen->scanner.size);
}

void screen_draw(const struct screen *screen, struct buffer *to)
{
	const struct scrollback *scrollback = &screen->scrollback;

	if (screen->title.size > 0) {
		buffer_append(to, screen->title.data, screen->title.size);
		buffer_append_string(to, "\a");
	}
	/* What the terminal showed goes to its own scrollback. */
	for (int row = 0; row < screen->rows; row++)
		buffer_append_string(to, "\r\n");
	buffer_append_string(to, "\033[H\033[J");
	for (size_t i = 0; i < scrollback->count; i++) {
		const char *text = scrollback->lines[(scrollback->first + i) % SCROLLBACK_LINES];

		buffer_printf(to, "%s\r\n", text ? text : "");
	}
	draw_pages(screen, screen->rows, screen->columns, to);
}

void screen_resize(struct screen *screen, int rows, int columns)
{
	_cleanup_buffer_ struct buffer picture = { 0 };

	rows = rows < 2 ? USUAL_ROWS : rows > MAX_ROWS ? MAX_ROWS : rows;
	columns = columns < 2 ? USUAL_COLUMNS : columns > MAX_COLUMNS ? MAX_COLUMNS : columns;
	if (rows == screen->rows && columns == screen->columns)
		return;

	screen->modes.region_top = screen->modes.region_bottom = 0;
	draw_pages(screen, rows, columns, &picture);
	renew(screen, rows, columns);
	screen_write(screen, picture.data, picture.size, NULL);
}

void screen_end(struct screen *screen)
{
	_cleanup_(page_clear) struct page page = { 0 };
	_cleanup_buffer_ struct buffer picture = { 0 };
	struct page *covered = &screen->main_page;
	bool alternate = screen->modes.alternate_screen;

	for (int row = 0, used = page_used_rows(covered); row < used; row++)
		scrollback_add(&screen->scrollback, TAKE_PTR(covered->lines[row].text));
	page_capture(screen->vterm, INT_MAX, &page);
	if (alternate)
		page.cursor = (VTermPos){ page_used_rows(&page) - 1, 0 };
	page_append_flowing(&page, screen->rows, screen->columns, &picture);
	if (alternate)
		buffer_append_string(&picture, "\r\n");
	renew(screen, screen->rows, screen->columns);
	screen_write(screen, picture.data, picture.size, NULL);
}
