/*
 * A client may send a write and the command that needs it without waiting in between, so order is
 * kept. The first call of the queue is the one that runs, in a thread, which leaves the connection
 * free to answer a ping and to hear a cancellation.
 */
#include "tools/mcp/queue.h"

#include "common/file.h"
#include "common/platform.h"

enum {
	CALL_OVERHEAD_BYTES = 2048,
	/* A batch's replies are held until the last. Past this, its other calls are not run. */
	BATCH_REPLY_MIB = 16,
};

struct queued_call {
	struct queue *queue;
	struct rpc_message message;
	json_t *batch; /* or NULL */
	size_t memory;
	bool running;
	bool refused; /* the replies to its batch are too large already */
	pthread_t thread;
	struct cancellation cancellation;
	json_t *result;
	TAILQ_ENTRY(queued_call) link;
};

static void *run_call(void *userdata)
{
	struct queued_call *call = userdata;

	if (!call->cancellation.requested && !call->refused)
		call->result = tool_run(call->message.tool, call->queue->service,
					call->message.arguments, &call->cancellation);
	(void)write_all(call->queue->done_fds[1], "", 1);
	return NULL;
}

static int start_first(struct queue *queue, struct sbx_error *err)
{
	struct queued_call *call = TAILQ_FIRST(&queue->calls);

	if (!call || call->running)
		return 0;

	call->refused = queue->batch_bytes > (size_t)BATCH_REPLY_MIB << 20;

	int r = -pthread_create(&call->thread, NULL, run_call, call);
	if (r < 0)
		return error_errno(err, r, "cannot start a thread");
	call->running = true;
	return 0;
}

static void join_thread(struct queued_call *call)
{
	if (call->running)
		pthread_join(call->thread, NULL);
	call->running = false;
}

static void drop(struct queue *queue, struct queued_call *call)
{
	TAILQ_REMOVE(&queue->calls, call, link);
	queue->memory -= call->memory;
	rpc_message_clear(&call->message);
	json_decref(call->batch);
	json_decref(call->result);
	free(call);
}

int queue_open(struct queue *queue, struct service *service, struct sbx_error *err)
{
	*queue = (struct queue){ .service = service, .done_fds = { -1, -1 } };
	TAILQ_INIT(&queue->calls);

	int r = open_pipe(queue->done_fds);
	return r < 0 ? error_errno(err, r, "cannot open a pipe") : 0;
}

void queue_close(struct queue *queue)
{
	for (struct queued_call *call = TAILQ_FIRST(&queue->calls), *next; call; call = next) {
		next = TAILQ_NEXT(call, link);
		cancellation_request(&call->cancellation);
		join_thread(call);
		drop(queue, call);
	}
	closep(&queue->done_fds[0]);
	closep(&queue->done_fds[1]);
}

int queue_add(struct queue *queue, struct rpc_message *message, size_t size, json_t *batch,
	      struct sbx_error *err)
{
	struct queued_call *call = malloc(sizeof(*call));
	if (!call)
		return error_oom(err);

	*call = (struct queued_call){
		.queue = queue,
		.message = *message,
		.batch = json_incref(batch),
		.memory = size + CALL_OVERHEAD_BYTES,
		.cancellation.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
	*message = (struct rpc_message){ 0 };
	TAILQ_INSERT_TAIL(&queue->calls, call, link);
	queue->memory += call->memory;
	return start_first(queue, err);
}

bool queue_has_call_of(const struct queue *queue, const json_t *batch)
{
	const struct queued_call *call;

	TAILQ_FOREACH(call, &queue->calls, link)
		if (call->batch == batch)
			return true;
	return false;
}

/* A cancelled call stays in the queue and is skipped, since it may be the last of its batch. */
void queue_cancel(struct queue *queue, const json_t *id)
{
	struct queued_call *call;

	TAILQ_FOREACH(call, &queue->calls, link)
		if (json_equal(call->message.id, id))
			cancellation_request(&call->cancellation);
}

static json_t *take_reply(struct queued_call *call)
{
	if (call->cancellation.requested)
		return NULL;
	if (call->refused) {
		_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

		error_set(&err, -E2BIG,
			  "not run: the replies to this batch are over %d MiB; send the call again",
			  BATCH_REPLY_MIB);
		return rpc_error(call->message.id, RPC_INVALID_REQUEST, sbx_error_message(&err));
	}

	json_t *reply = call->result ? rpc_result(&call->message, TAKE_PTR(call->result)) : NULL;
	return reply ? reply : rpc_error(call->message.id, RPC_INTERNAL_ERROR, "out of memory");
}

int queue_collect(struct queue *queue, json_t **ret_reply, struct sbx_error *err)
{
	struct queued_call *call = TAILQ_FIRST(&queue->calls);
	char byte;

	if (read_full(queue->done_fds[0], &byte, 1) != 1)
		return error_set(err, -EIO, "lost track of a tool call");
	join_thread(call);

	_cleanup_json_ json_t *reply = take_reply(call);
	_cleanup_json_ json_t *batch = TAKE_PTR(call->batch);
	drop(queue, call);
	if (batch && queue_has_call_of(queue, batch))
		queue->batch_bytes += json_dumpb(reply, NULL, 0, JSON_COMPACT);
	else
		queue->batch_bytes = 0;
	if (batch && reply && json_array_append_new(batch, TAKE_PTR(reply)) < 0)
		return error_oom(err);
	if (json_array_size(batch) > 0 && !queue_has_call_of(queue, batch))
		reply = TAKE_PTR(batch);

	int r = start_first(queue, err);
	if (r >= 0)
		*ret_reply = TAKE_PTR(reply);
	return r;
}
