/* Marking the words in which an added line differs from the removed line that it replaces. */
#pragma once

#include "tools/review/page.h"

/* Fills in the words and blanks of the page's lines. Past a bound on the work, lines stay unmarked.
 */
void words_mark(struct page *page);
