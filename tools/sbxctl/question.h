/* Asking the person at the terminal what to do with a sandbox's work. */
#pragma once

#include "tools/sbxctl/invocation.h"

enum answer {
	ANSWER_NONE, /* a signal came, or the input ended */
	ANSWER_APPLY,
	ANSWER_FETCH,
	ANSWER_KEEP,
	ANSWER_DISCARD,
	ANSWER_VIEW,
};

bool question_is_possible(void);
/* Lists the work. @work is of enum sbx_work. */
void question_list_work(struct invocation *call, unsigned work);
/* Asks until it has an answer that fits @work. @watch is from signals_watch(). */
enum answer question_ask(unsigned work, int watch);
