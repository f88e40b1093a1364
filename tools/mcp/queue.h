/* Tool calls that wait or run. They run one at a time, in the order in which they came. */
#pragma once

#include <sys/queue.h>

#include "tools/mcp/protocol.h"

/* Only one thread calls these functions. */
struct queue {
	struct service *service;
	TAILQ_HEAD(, queued_call) calls;
	size_t weight;	 /* about how many bytes the calls hold */
	int done_fds[2]; /* the first is readable when queue_collect() has something */
};

int queue_open(struct queue *queue, struct service *service, struct sbx_error *err);
/* Drops the calls that wait, and kills and awaits the one that runs. */
void queue_close(struct queue *queue);

/* Takes the contents of @message, a MESSAGE_CALL from a line of @size bytes. */
int queue_add(struct queue *queue, struct rpc_message *message, size_t size, struct sbx_error *err);
/* The request @id, if it is here, is stopped and gets no reply. */
void queue_cancel(struct queue *queue, const json_t *id);
/* Takes the finished call's reply, which is NULL if it was cancelled, and starts the next call. */
int queue_collect(struct queue *queue, json_t **ret_reply, struct sbx_error *err);
