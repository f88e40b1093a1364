/* The user's pager: $SBX_PAGER, else $PAGER, else less. An empty value turns paging off. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "common/error.h"

/* Starts zeroed. */
struct pager {
	pid_t pid; /* 0: there is none */
	int input;
	sigset_t saved_mask;
};

/* Starts a pager that draws on @terminal, if there is one to start. */
int pager_start(struct pager *pager, int terminal, struct sbx_error *err);
/* Ends its input, and waits until the person has left it. */
int pager_finish(struct pager *pager, struct sbx_error *err);
