/* Holding a command to the sandbox's limits, and answering the calls that its filter refers. */
#pragma once

#include "launcher/supervisor/runner.h"

struct limiter;

/* Before the runner starts. */
int limiter_new(const struct order *order, struct limiter **ret, struct sbx_error *err);
/* Once init is ready: takes it in, and fills in the limits' part of @start. */
int limiter_attach(struct limiter *limiter, const struct runner *runner, struct init_start *start,
		   struct sbx_error *err);

/* Answers one call that is waiting on the filter's @listener. */
void limiter_answer(struct limiter *limiter, int listener);

/* When limiter_check() is next due, on the monotonic clock. UINT64_MAX for never. */
uint64_t limiter_due_ms(const struct limiter *limiter);
/* Returns true if the command must be killed. */
bool limiter_check(struct limiter *limiter);

/* Once the command has ended: the limit that it reached, or NULL. */
const char *limiter_finish(struct limiter *limiter, const struct init_note *end);
