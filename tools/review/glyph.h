/*
 * The sandbox's bytes as cells of the screen. Everything that is drawn passes through here, so each
 * byte takes up room, and none reaches the terminal as a control.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <wchar.h>

enum {
	GLYPH_MAX_WIDTH = sizeof("<U+10FFFF>") - 1,
};

struct glyph {
	size_t size;  /* the bytes that it stands for: at least 1 */
	int width;    /* at least 1 */
	bool escaped; /* @text names the character, which could not be seen as it is */
	wchar_t text[GLYPH_MAX_WIDTH + 1];
};

/* Whether the locale is UTF-8. In any other, only ASCII is drawn as it is. */
bool glyphs_are_unicode(void);

/* @unicode, or @ascii where the locale lacks it. */
static inline const char *symbol(const char *unicode, const char *ascii)
{
	return glyphs_are_unicode() ? unicode : ascii;
}

/* The first glyph of @data, which is not empty. A tab's width depends on the @column. */
struct glyph glyph_at(const char *data, size_t size, int column);

/* The columns that a short @text takes. */
int glyphs_width(const char *text);
