/* From bytes to cells. */
#include "tools/review/glyph.h"

#include <langinfo.h>
#include <stdint.h>
#include <stdio.h>

#include "common/text.h"

enum {
	TAB_WIDTH = 4,
	/* A cell holds only so many, and curses drops the rest without a trace. */
	MAX_COMBINING = 2,
};

bool glyphs_are_unicode(void)
{
	return streq(nl_langinfo(CODESET), "UTF-8");
}

static _printf_(2, 3) struct glyph escape(size_t size, const char *format, ...)
{
	struct glyph glyph = { .size = size, .escaped = true };
	char name[GLYPH_MAX_WIDTH + 1];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(name, sizeof(name), format, arguments);
	va_end(arguments);
	for (; name[glyph.width]; glyph.width++)
		glyph.text[glyph.width] = (unsigned char)name[glyph.width];
	return glyph;
}

static struct glyph tab(int column)
{
	struct glyph glyph = { .size = 1, .width = TAB_WIDTH - column % TAB_WIDTH };

	wmemset(glyph.text, L' ', (size_t)glyph.width);
	return glyph;
}

/* The width of a well-formed character, or -1 if it must be escaped. */
static int width_of(const char *data, size_t size, uint32_t point)
{
	if (!glyphs_are_unicode() || text_visible_prefix(data, size) < size)
		return -1;
	return wcwidth((wchar_t)point);
}

/* Only after a character beyond ASCII, so that "e" and an accent cannot pass for "é". */
static void add_combining(struct glyph *glyph, const char *data, size_t size)
{
	for (size_t i = 1; i <= MAX_COMBINING; i++) {
		uint32_t point = 0;
		size_t length = utf8_decode(data + glyph->size, size - glyph->size, &point);

		if (length < 2 || width_of(data + glyph->size, length, point) != 0)
			return;
		glyph->text[i] = (wchar_t)point;
		glyph->size += length;
	}
}

struct glyph glyph_at(const char *data, size_t size, int column)
{
	const uint8_t byte = (uint8_t)*data;
	uint32_t point = 0;

	if (byte >= ' ' && byte <= '~')
		return (struct glyph){ .size = 1, .width = 1, .text = { byte } };
	if (byte == '\t')
		return tab(column);
	if (byte >= '\a' && byte <= '\r')
		return escape(1, "\\%c", "abtnvfr"[byte - '\a']);

	size_t length = utf8_decode(data, size, &point);
	if (length < 2)
		return escape(1, "\\%03o", byte);

	int width = width_of(data, length, point);
	if (width < 1)
		return escape(length, "<U+%04X>", point);

	struct glyph glyph = { .size = length, .width = width, .text = { (wchar_t)point } };
	add_combining(&glyph, data, size);
	return glyph;
}

int glyphs_width(const char *text)
{
	size_t size = strlen(text);
	int width = 0;

	for (size_t at = 0; at < size;) {
		struct glyph glyph = glyph_at(text + at, size - at, width);

		at += glyph.size;
		width += glyph.width;
	}
	return width;
}
