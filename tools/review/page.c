/* Collecting lines, and wrapping them. */
#include "tools/review/page.h"

#include "tools/review/glyph.h"

void page_add(struct page *page, struct page_line line)
{
	if (!line.text || array_grow(&page->lines, page->line_count, sizeof(line)) < 0) {
		free(line.owned);
		page->failed = true;
		return;
	}
	page->lines[page->line_count++] = line;
	page->width = 0;
}

void page_say(struct page *page, enum look look, const char *format, ...)
{
	struct page_line line = { .look = look, .hunk = NO_INDEX, .source = NO_INDEX };
	struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	line.size = text.size;
	line.text = line.owned = buffer_take(&text);
	page_add(page, line);
}

void page_clear(struct page *page)
{
	for (size_t i = 0; i < page->line_count; i++) {
		free(page->lines[i].owned);
		free(page->lines[i].words);
	}
	free(page->lines);
	free(page->rows);
	*page = (struct page){ 0 };
}

/* Where the row ends that starts at @start. It takes at least one glyph. */
static size_t end_of_row(const struct page_line *line, size_t start, int room)
{
	size_t at = start, after_space = start;

	for (int column = 0; at < line->size;) {
		struct glyph glyph = glyph_at(line->text + at, line->size - at, column);

		column += glyph.width;
		if (column > room && at > start)
			return line->owned && after_space > start ? after_space : at;
		if (line->text[at] == ' ' && column > room / 2)
			after_space = at + 1;
		at += glyph.size;
	}
	return at;
}

static int wrap_line(struct page *page, size_t index, int width)
{
	const struct page_line *line = &page->lines[index];
	struct span bytes = { 0 };

	do {
		bytes = (struct span){ bytes.end,
				       end_of_row(line, bytes.end, width - line->indent) };
		if (array_grow(&page->rows, page->scroll.count, sizeof(*page->rows)) < 0)
			return -ENOMEM;
		page->rows[page->scroll.count++] = (struct page_row){ index, bytes };
	} while (bytes.end < line->size);
	return 0;
}

int page_wrap(struct page *page, int width)
{
	struct scroll *scroll = &page->scroll;

	if (page->failed || page->width == width)
		return page->failed ? -ENOMEM : 0;

	const struct page_row place =
		page->rows ? page->rows[scroll->cursor] : (struct page_row){ 0 };
	const ptrdiff_t above = (ptrdiff_t)scroll->cursor - (ptrdiff_t)scroll->top;

	free(TAKE_PTR(page->rows));
	*scroll = (struct scroll){ .height = scroll->height };
	for (size_t i = 0; i < page->line_count && !page->failed; i++)
		page->failed = wrap_line(page, i, width) < 0;

	page->width = width;
	scroll->cursor = page_row_of(page, place.line, place.bytes.start);
	scroll->top = index_moved(scroll->cursor, -above, scroll->count);
	return page->failed ? -ENOMEM : 0;
}

const struct page_line *page_cursor_line(const struct page *page)
{
	return page->rows ? &page->lines[page->rows[page->scroll.cursor].line] : NULL;
}

size_t page_row_of(const struct page *page, size_t line, size_t offset)
{
	size_t low = 0, high = page->scroll.count;

	while (low + 1 < high) {
		size_t middle = low + (high - low) / 2;
		const struct page_row *row = &page->rows[middle];

		if (row->line < line || (row->line == line && row->bytes.start <= offset))
			low = middle;
		else
			high = middle;
	}
	return low;
}
