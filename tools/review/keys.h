/* The table of keys. It feeds the line of keys and the help, too. */
#pragma once

#include "tools/review/draw.h"

/* Does what @key means on the present tab, if anything. */
int keys_press(struct screen *screen, int key, struct sbx_error *err);

void keys_find_hints(const struct screen *screen, struct hint out[MAX_HINTS]);
