/* Running a command in one thread, so that another thread can end it. */
#pragma once

#include <pthread.h>

#include "common/error.h"

struct cancellation {
	pthread_mutex_t mutex;
	bool requested;
	struct sbx_child *child;
};

void cancellation_init(struct cancellation *cancellation);
void cancellation_clear(struct cancellation *cancellation);
/* Kills the command that runs under @cancellation, now or later. Does not wait. */
void cancellation_request(struct cancellation *cancellation);
bool cancellation_is_requested(struct cancellation *cancellation);

/* Takes a command's output as it comes. While a call blocks, so does the command's next write. */
struct output_sink {
	int (*started)(void *userdata);
	sbx_output_fn *output;
	void *userdata;
};

/*
 * Runs @command to its end. Its output goes to @sink, or into the result if that is NULL.
 * -ECANCELED after cancellation_request().
 */
int run_command(struct sbx_sandbox *sandbox, struct sbx_command *command,
		const struct output_sink *sink, struct cancellation *cancellation,
		struct sbx_result **ret, struct sbx_error *err);
