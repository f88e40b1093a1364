/* What a server does with a command that runs: passing its output on, and cancelling it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "sbx.h"

/*
 * Gives @write all that comes from a command's pipes or its terminal, until both descriptors have
 * ended. Either may be -1. Returns 0, or a negative errno such as the first from @write.
 */
int relay_output(int stdout_fd, int stderr_fd, sbx_output_fn *write, void *userdata);

/* Lets one thread kill the command that another thread waits for. */
struct cancellation {
	pthread_mutex_t mutex; /* the one field that does not start zeroed */
	atomic_bool requested;
	struct sbx_child *child;
};

/* Kills the command that runs under @cancellation, now or later. Does not wait. */
void cancellation_request(struct cancellation *cancellation);
/* Names the child that a request kills, or none for NULL. Returns whether a request has come. */
bool cancellation_set_child(struct cancellation *cancellation, struct sbx_child *child);
