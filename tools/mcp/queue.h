/* Tool calls that wait or run. They run one at a time, in the order in which they came. */
#pragma once

#include <sys/queue.h>

#include "tools/mcp/protocol.h"

/* Only one thread calls these functions. */
struct queue {
	struct service *service;
	TAILQ_HEAD(, queued_call) calls;
	size_t memory;	    /* about how many bytes the calls hold */
	size_t batch_bytes; /* of the replies so far to the batch whose calls are running */
	int done_fds[2];    /* the first is readable when queue_collect() has something */
};

int queue_open(struct queue *queue, struct service *service, struct sbx_error *err);
/* Drops the calls that wait, and kills and waits for the one that runs. */
void queue_close(struct queue *queue);

/*
 * Takes the contents of @message, a MESSAGE_CALL of about @size bytes. If @batch is not NULL, the
 * reply is added to that array.
 */
int queue_add(struct queue *queue, struct rpc_message *message, size_t size, json_t *batch,
	      struct sbx_error *err);
/* Whether a reply for @batch is still to come. */
bool queue_has_call_of(const struct queue *queue, const json_t *batch);
/* The request @id, if it is here, is stopped and gets no reply. */
void queue_cancel(struct queue *queue, const json_t *id);
/*
 * Takes the finished call's reply, and starts the next call. The last call of a batch gives the
 * whole array. NULL if there is nothing to send.
 */
int queue_collect(struct queue *queue, json_t **ret_reply, struct sbx_error *err);
