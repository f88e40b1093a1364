/* Questions and long messages. While one is open, the screen does not follow the sandbox. */
#pragma once

#include "tools/review/draw.h"

/*
 * Shows @page until one of the @answers is typed: each is its key's first byte, and the last is
 * also what Escape, q and n mean. Returns that byte. Keys that were typed ahead do not count.
 */
int dialog_ask(struct screen *screen, struct page *page, const struct hint *answers);
/* Whether the answer was y, which does @action. */
bool dialog_confirm(struct screen *screen, struct page *page, const char *action);
void dialog_show(struct screen *screen, struct page *page);
void dialog_show_error(struct screen *screen, const struct sbx_error *err);

/* Adds the library's notices to @page, and forgets them. */
void dialog_add_notices(struct screen *screen, struct page *page);
