/* Running a verb in a session, and showing a session on the terminal. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* Whether the verb asks for a session, and there is a terminal to survive. */
bool session_is_wanted(const struct invocation *call);

/*
 * Returns twice. Where call->session is set, the verb is to run. In the original process this
 * returns the exit status, once the session has finished or the terminal has left it.
 */
int session_start(struct invocation *call, struct sbx_error *err);
/* In a session, says how to leave it. This comes last, so that a refusal stands alone. */
void session_announce(struct invocation *call);

/* Shows the session @number of the sandbox @ref, as for sbx_attach(). Returns the exit status. */
int session_attach(struct invocation *call, const char *ref, unsigned number,
		   struct sbx_error *err);

/*
 * In a session, waits until somebody is attached. Returns false if the session was told to end
 * first. @watch is from signals_watch().
 */
bool session_wait(struct invocation *call, int watch);
