/* A flag and a child, under a lock so that no thread signals a child that was freed. */
#include "tools/service/cancellation.h"

#include <signal.h>

void cancellation_init(struct cancellation *cancellation)
{
	*cancellation = (struct cancellation){ 0 };
	pthread_mutex_init(&cancellation->mutex, NULL);
}

void cancellation_clear(struct cancellation *cancellation)
{
	pthread_mutex_destroy(&cancellation->mutex);
}

void cancellation_request(struct cancellation *cancellation)
{
	pthread_mutex_lock(&cancellation->mutex);
	cancellation->requested = true;
	if (cancellation->child)
		sbx_child_signal(cancellation->child, SIGKILL);
	pthread_mutex_unlock(&cancellation->mutex);
}

bool cancellation_is_requested(struct cancellation *cancellation)
{
	pthread_mutex_lock(&cancellation->mutex);
	bool requested = cancellation->requested;
	pthread_mutex_unlock(&cancellation->mutex);
	return requested;
}

bool cancellation_set_child(struct cancellation *cancellation, struct sbx_child *child)
{
	pthread_mutex_lock(&cancellation->mutex);
	bool requested = cancellation->requested;
	cancellation->child = child;
	pthread_mutex_unlock(&cancellation->mutex);
	return requested;
}
