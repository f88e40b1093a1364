/* Keeping the screen in step with a sandbox in which commands go on. */
#pragma once

#include "tools/review/screen.h"

/* Reads the changes and the refusals again, and the history if that is on the screen. */
int follow_now(struct screen *screen, struct sbx_error *err);
/* The same if it is time to. A failure goes to the screen's trouble. */
void follow_when_due(struct screen *screen);
int follow_history(struct screen *screen, struct sbx_error *err);

/* Makes the pages those of the cursors, and leaves a pane that has nothing in it. */
int follow_cursors(struct screen *screen, struct sbx_error *err);
