/* The one place that hands text to curses. */
#include "tools/review/pen.h"

#include <string.h>

#include "common/text.h"
#include "tools/review/terminal.h"

static const char *ellipsis(void)
{
	return symbol("…", "...");
}

void pen_glyph(struct pen *pen, enum look look, const struct glyph *glyph)
{
	if (pen->x + glyph->width <= pen->end) {
		terminal_use(glyph->escaped ? LOOK_ESCAPE : pen->over ?: look);
		mvaddwstr(pen->y, pen->x, glyph->text);
	}
	pen->x += glyph->width;
}

/* As much of @text as ends by the column @end. */
static void write_until(struct pen *pen, enum look look, const char *text, size_t size, int end)
{
	const int start = pen->x;

	for (size_t at = 0; at < size;) {
		struct glyph glyph = glyph_at(text + at, size - at, pen->x - start);

		if (pen->x + glyph.width > end)
			return;
		pen_glyph(pen, look, &glyph);
		at += glyph.size;
	}
}

void pen_text(struct pen *pen, enum look look, const char *text)
{
	const char *cut = pen->x + glyphs_width(text) > pen->end ? ellipsis() : "";

	write_until(pen, look, text, strlen(text), pen->end - glyphs_width(cut));
	write_until(pen, look, cut, strlen(cut), pen->end);
}

void pen_printf(struct pen *pen, enum look look, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	_cleanup_free_ char *text = text_vformat(format, arguments);
	va_end(arguments);
	pen_text(pen, look, text ?: "out of memory");
}

void pen_path(struct pen *pen, enum look look, const char *path)
{
	int excess = pen->x + glyphs_width(path) - pen->end;
	size_t size = strlen(path);

	if (excess > 0) {
		pen_text(pen, LOOK_FAINT, ellipsis());
		excess += glyphs_width(ellipsis());
	}
	while (excess > 0 && size > 0) {
		struct glyph glyph = glyph_at(path, size, 0);

		path += glyph.size;
		size -= glyph.size;
		excess -= glyph.width;
	}

	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	write_until(pen, LOOK_FAINT, path, (size_t)(name - path), pen->end);
	pen_text(pen, look, name);
}

void pen_fill(struct pen *pen, int end)
{
	const struct glyph space = glyph_at(" ", 1, 0);

	while (pen->x < end && pen->x < pen->end)
		pen_glyph(pen, LOOK_PLAIN, &space);
}
