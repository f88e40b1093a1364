/* Marking the words in which an added line differs from the removed line that it replaces. */
#pragma once

#include "tools/review/page.h"

/* Fills in the words and blanks of the page's lines. Past a bound on the work, it marks no more. */
void words_mark(struct page *page);
