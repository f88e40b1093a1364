/* A diff on the review screen: every byte is in one row, takes up room, and is no control. */
#include "tests/fuzz/fuzz.h"

#include <locale.h>
#include <string.h>

#include "tools/review/glyph.h"
#include "tools/review/words.h"

static void check_row(const struct page_line *line, struct span bytes, int width)
{
	size_t at = bytes.start;
	int column = 0;

	while (at < bytes.end) {
		struct glyph glyph = glyph_at(line->text + at, line->size - at, column);

		fuzz_check(glyph.size > 0 && glyph.width > 0);
		fuzz_check(wcswidth(glyph.text, GLYPH_MAX_WIDTH) == glyph.width);
		at += glyph.size;
		column += glyph.width;
	}
	fuzz_check(at == bytes.end && column <= width);
}

static void add_lines(struct page *page, const char *at, const char *end)
{
	while (at < end) {
		const char *stop = memchr(at + 1, '\n', (size_t)(end - at - 1)) ?: end;

		page_add(page, (struct page_line){ .text = at + 1,
						   .size = (size_t)(stop - at - 1),
						   .look = *at & 1 ? LOOK_ADDED : LOOK_REMOVED });
		at = stop < end ? stop + 1 : end;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_page_ struct page page = { 0 };
	size_t unshown = 0;

	if (size == 0)
		return 0;

	const int width = GLYPH_MAX_WIDTH + data[0] / 2;
	(void)setlocale(LC_CTYPE, data[0] & 1 ? "C.UTF-8" : "C");
	add_lines(&page, (const char *)data + 1, (const char *)data + size);
	words_mark(&page);
	fuzz_check(page_wrap(&page, width) == 0);

	for (size_t i = 0; i < page.line_count; i++) {
		const struct page_line *line = &page.lines[i];

		unshown += line->size;
		for (size_t j = 0; j < line->word_count; j++)
			fuzz_check(line->words[j].start < line->words[j].end &&
				   line->words[j].end <= line->size);
	}
	for (size_t i = 0; i < page.scroll.count; i++) {
		check_row(&page.lines[page.rows[i].line], page.rows[i].bytes, width);
		unshown -= page.rows[i].bytes.end - page.rows[i].bytes.start;
	}
	fuzz_check(unshown == 0);
	return 0;
}
