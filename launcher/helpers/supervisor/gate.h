/* The system calls that a command's filter refers to its supervisor. */
#pragma once

#include <stdbool.h>

struct gate_judge {
	bool (*may_fork)(void *data);
	/* @call is "clone" or "unshare". */
	bool (*may_make_namespace)(void *data, const char *call);
	void *data;
};

/* Answers the one call that is waiting on @listener. */
void gate_answer(int listener, const struct gate_judge *judge);
