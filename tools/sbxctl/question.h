/* The question at the end of a `run`: what the sandbox holds, and what the person wants done. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* What the question is about is a set of these and of enum sbx_work. */
enum {
	HOLDS_IGNORED_OUTPUT = 1 << 8,
	HOLDS_FILES = SBX_WORK_CHANGES | HOLDS_IGNORED_OUTPUT,
	HOLDS_ANYTHING = HOLDS_FILES | SBX_WORK_COMMITS,
};

enum answer {
	ANSWER_NONE, /* a signal came, or the input ended */
	ANSWER_APPLY,
	ANSWER_CHANGES, /* apply those alone */
	ANSWER_FETCH,
	ANSWER_KEEP,
	ANSWER_DISCARD,
	ANSWER_VIEW,
};

/* Lists what the sandbox @holds. */
void question_introduce(struct invocation *call, unsigned holds);
/* Asks until it has an answer that fits. @watch is from signals_watch(). */
enum answer question_ask(unsigned holds, int watch);
