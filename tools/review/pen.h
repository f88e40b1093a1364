/* Writing along one row of the screen, and never past the end of a pane. */
#pragma once

#include "common/cleanup.h"
#include "tools/review/glyph.h"
#include "tools/review/look.h"

struct area {
	int top, left, height, width;
};

struct pen {
	int y, x, end;
	enum look over; /* unless LOOK_PLAIN, it replaces every look but that of an escape */
};

static inline struct pen pen_at(struct area area, int row)
{
	return (struct pen){ .y = area.top + row, .x = area.left, .end = area.left + area.width };
}

/* Drops a glyph that does not fit. */
void pen_glyph(struct pen *pen, enum look look, const struct glyph *glyph);
/* Text that does not fit loses its end, and says so. */
void pen_text(struct pen *pen, enum look look, const char *text);
_printf_(3, 4) void pen_printf(struct pen *pen, enum look look, const char *format, ...);
/* A path that does not fit loses its start. Its directory is faint. */
void pen_path(struct pen *pen, enum look look, const char *path);
/* Spaces up to the column @end. */
void pen_fill(struct pen *pen, int end);
