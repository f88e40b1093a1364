/* libvterm's cells as lines of text, and those lines laid out for a terminal. */
#include "launcher/helpers/session/screen.h"

enum {
	FIRST_WIDE_CHARACTER = 0x1100,
	LAST_CHARACTER = 0x10ffff,
};

static void append_character(uint32_t code, struct buffer *to)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	uint8_t bytes[4] = { (uint8_t)(leads[more] | code >> (6 * more)) };

	for (int i = 1; i <= more; i++)
		bytes[i] = 0x80 | ((code >> (6 * (more - i))) & 0x3f);
	buffer_append(to, bytes, (size_t)more + 1);
}

/* Not so for an erased cell, or the second half of a wide character. */
static bool is_character(uint32_t code)
{
	return code >= ' ' && code <= LAST_CHARACTER;
}

/* libvterm erases with the whole pen, where a terminal uses only its background. */
static struct pen pen_of(const VTermScreenCell *cell)
{
	struct pen pen = pen_plain();

	pen.background = cell->bg;
	if (is_character(cell->chars[0])) {
		pen.attributes = cell->attrs;
		pen.foreground = cell->fg;
	}
	return pen;
}

static bool is_blank(const VTermScreenCell *cell)
{
	bool is_space = cell->chars[0] == ' ' && !cell->attrs.reverse && !cell->attrs.underline &&
			!cell->attrs.strike;

	return (is_space || cell->chars[0] == 0) && VTERM_COLOR_IS_DEFAULT_BG(&cell->bg);
}

struct line line_from_cells(const VTermScreenCell *cells, int count)
{
	const struct pen plain = pen_plain();
	struct pen pen = plain;
	struct buffer text = { 0 };

	while (count > 0 && is_blank(&cells[count - 1]))
		count--;
	if (count == 0)
		return (struct line){ 0 };

	for (int i = 0; i < count; i++) {
		const VTermScreenCell *cell = &cells[i];
		const struct pen wanted = pen_of(cell);

		if (!pen_equal(&wanted, &pen))
			pen_append(&wanted, &text);
		pen = wanted;
		if (!is_character(cell->chars[0]))
			buffer_append_string(&text, " ");
		for (int j = 0; j < VTERM_MAX_CHARS_PER_CELL && is_character(cell->chars[j]); j++)
			append_character(cell->chars[j], &text);
		/* A narrow character that replaced half of a wide one also has a width of 2. */
		if (cell->width == 2 && cell->chars[0] >= FIRST_WIDE_CHARACTER)
			i++;
	}
	if (!pen_equal(&pen, &plain))
		pen_append(&plain, &text);
	return (struct line){ buffer_take(&text), count };
}

void page_capture(VTerm *vterm, int max_columns, struct page *out)
{
	int rows, columns;

	vterm_get_size(vterm, &rows, &columns);
	columns = columns < max_columns ? columns : max_columns;
	vterm_state_get_cursorpos(vterm_obtain_state(vterm), &out->cursor);

	_cleanup_free_ VTermScreenCell *cells = calloc((size_t)columns, sizeof(*cells));
	out->lines = cells ? calloc((size_t)rows, sizeof(*out->lines)) : NULL;
	out->rows = out->lines ? rows : 0;
	for (int row = 0; row < out->rows; row++) {
		for (int column = 0; column < columns; column++)
			vterm_screen_get_cell(vterm_obtain_screen(vterm), (VTermPos){ row, column },
					      &cells[column]);
		out->lines[row] = line_from_cells(cells, columns);
	}
}

void page_clear(struct page *page)
{
	for (int row = 0; row < page->rows; row++)
		free(page->lines[row].text);
	free(page->lines);
	*page = (struct page){ 0 };
}

int page_used_rows(const struct page *page)
{
	int used = page->rows;

	while (used > 0 && used > page->cursor.row + 1 && !page->lines[used - 1].text)
		used--;
	return used;
}

void page_append_flowing(const struct page *page, int rows, int columns, struct buffer *to)
{
	VTermPos cursor = { 0 };
	int height = 0;

	for (int row = 0, used = page_used_rows(page); row < used; row++) {
		const struct line *line = &page->lines[row];
		int wraps = line->width > 0 ? (line->width - 1) / columns : 0;

		if (row == page->cursor.row) {
			int down = page->cursor.col / columns;

			down = down < wraps ? down : wraps;
			cursor = (VTermPos){ height + down, page->cursor.col - down * columns };
		}
		buffer_printf(to, "%s%s", row > 0 ? "\r\n" : "", line->text ? line->text : "");
		height += 1 + wraps;
	}

	/* The blank rows push all that came before off the screen. */
	for (; height < rows; height++)
		buffer_append_string(to, "\r\n");
	if (height - 1 > cursor.row)
		buffer_printf(to, "\033[%dA", height - 1 - cursor.row);
	buffer_printf(to, "\033[%dG", cursor.col + 1);
}

void page_append_placed(const struct page *page, int rows, struct buffer *to)
{
	for (int row = 0; row < page->rows && row < rows; row++)
		if (page->lines[row].text)
			buffer_printf(to, "\033[%dH%s", row + 1, page->lines[row].text);
}
