/* The whole screen: tabs, alerts, panes, a line of status, and a line of keys. */
#pragma once

#include "tools/review/screen.h"

enum {
	MAX_HINTS = 16
};

/* A list ends with a zeroed one. If the screen is narrow, those before the last two go first. */
struct hint {
	const char *key, *action;
};

/* If not, draw_screen() only says so, and no key should act on what cannot be seen. */
bool draw_has_room(void);

/* @sheet, unless it is NULL, is a page of sentences that covers the bottom of the panes. */
void draw_screen(struct screen *screen, struct page *sheet, const struct hint *hints);

/* Shows @text in place of the status at once: what is being typed, or work that may take long. */
void draw_status_now(const char *text);
