/*
 * A command never holds a descriptor of its caller's: through /proc/self/fd it could open the same
 * file or pipe with more rights, change its mode, or start from it if it is a directory. It gets
 * pipes, and a thread for each carries the bytes, so a slow reader never holds up the supervisor.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include "launcher/state/capture.h"

struct relay {
	int from;
	int to;
	int unread;		   /* for input: our copy of the command's end of the pipe */
	struct capture capture;	   /* in place of @to, if its fd is not -1 */
	int stop;		   /* becomes readable when the command has ended */
	int done;		   /* we hold it open until we have finished */
	int error;		   /* why output was lost, if not because its reader left */
	void *(*run)(void *relay); /* relay_input() or relay_output() */
	pthread_t thread;
};

/* Takes from the caller's input only what the command reads, where the input allows that. */
void *relay_input(void *argument);
void *relay_output(void *argument);

/* The platform's part. */

/* Copies from one pipe to another without taking it out. -EINVAL if that cannot be done. */
ssize_t pipe_peek(int from, int to, size_t size);
/* A pipe of one page has room only when it is empty. */
int pipe_resize(int fd, size_t size);
