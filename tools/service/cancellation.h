/* Lets one thread kill the command that another thread waits for. */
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
/* Names the child that a request kills, or none for NULL. Returns whether a request has come. */
bool cancellation_set_child(struct cancellation *cancellation, struct sbx_child *child);
