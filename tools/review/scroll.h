/* A cursor in some rows, and the part of them that is on the screen. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NO_INDEX SIZE_MAX

struct scroll {
	size_t count, cursor;
	size_t top, height; /* as last drawn */
};

/* @distance from @index, but within the @count. */
static inline size_t index_moved(size_t index, ptrdiff_t distance, size_t count)
{
	if (count == 0 || (distance < 0 && (size_t)-distance > index))
		return 0;
	return index + (size_t)distance < count ? index + (size_t)distance : count - 1;
}

/* Moves the top as little as keeps the cursor in view, with a few rows around it. */
static inline void scroll_fit(struct scroll *scroll, size_t height)
{
	const size_t margin = height >= 12 ? 3 : height >= 5;
	const size_t last_top = scroll->count > height ? scroll->count - height : 0;

	scroll->height = height;
	scroll->cursor = index_moved(scroll->cursor, 0, scroll->count);
	if (scroll->top + margin > scroll->cursor)
		scroll->top = scroll->cursor > margin ? scroll->cursor - margin : 0;
	if (scroll->top + height <= scroll->cursor + margin)
		scroll->top = scroll->cursor + margin + 1 - height;
	if (scroll->top > last_top)
		scroll->top = last_top;
}
