/*
 * The threads that read and answer requests. As a rule there is one. Before it turns to slow work,
 * such as the copy-up of a large file, it starts another. A worker that is no longer needed ends.
 */
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "common/file.h"
#include "fs/fuse/internal.h"
#include "fs/fuse/request.h"

enum {
	/* With room for a request's headers. */
	TRANSFER_SIZE = TRANSFER_MAX + (64 << 10),
	/* After this long without a request, memory and descriptors are given back. */
	IDLE_MS = 1000,
};

enum {
	OPCODE_SETATTR = 4,
	OPCODE_SYMLINK = 6,
	OPCODE_MKNOD = 8,
	OPCODE_MKDIR = 9,
	OPCODE_UNLINK = 10,
	OPCODE_RMDIR = 11,
	OPCODE_RENAME = 12,
	OPCODE_LINK = 13,
	OPCODE_WRITE = 16,
	OPCODE_SETXATTR = 21,
	OPCODE_REMOVEXATTR = 24,
	OPCODE_CREATE = 35,
	OPCODE_FALLOCATE = 43,
	OPCODE_RENAME2 = 45,
	OPCODE_TMPFILE = 51,
};

static const bool changes_tree[OPCODE_COUNT] = {
	[OPCODE_SETATTR] = true,   [OPCODE_SYMLINK] = true,	[OPCODE_MKNOD] = true,
	[OPCODE_MKDIR] = true,	   [OPCODE_UNLINK] = true,	[OPCODE_RMDIR] = true,
	[OPCODE_RENAME] = true,	   [OPCODE_LINK] = true,	[OPCODE_WRITE] = true,
	[OPCODE_SETXATTR] = true,  [OPCODE_REMOVEXATTR] = true, [OPCODE_CREATE] = true,
	[OPCODE_FALLOCATE] = true, [OPCODE_RENAME2] = true,
};

char *transfer_new(void)
{
	void *memory = mmap(NULL, TRANSFER_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void transfer_free(char *transfer)
{
	if (transfer)
		munmap(transfer, TRANSFER_SIZE);
}

struct worker {
	struct server *server;
	char *request;
};

static void go_idle(const struct worker *worker)
{
	struct server *server = worker->server;

	madvise(worker->request, TRANSFER_SIZE, MADV_DONTNEED);
	pthread_mutex_lock(&server->lock);
	madvise(server->reply, TRANSFER_SIZE, MADV_DONTNEED);
	replay_collect(server->replay);
	prefetch_rest(server->prefetch);
	tree_drop_caches(server->tree, NULL);
	pthread_mutex_unlock(&server->lock);
}

/* The size of a request, 0 if none is waiting, or -1 once the connection has ended. */
static ssize_t try_receive(const struct worker *worker)
{
	const struct server *server = worker->server;

	ssize_t size = read(fuse_session_fd(server->session), worker->request, TRANSFER_SIZE);
	if (size >= (ssize_t)sizeof(struct request_head))
		return size;
	/* ENOENT: the request was withdrawn as it was read. */
	if (size < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOENT))
		return 0;

	write_all(server->ended[1], "", 1);
	return -1;
}

enum {
	SPIN_NS = 100 * 1000,
	RELAX_COUNT = 48, /* about a microsecond */
	/* Spinning goes on while four in five catch a request, and is else tried once in 32. */
	HIT_GAIN = 8,
	MISS_COST = 32,
	CREDIT_MAX = 256,
};

/* Leaves the core to its other hardware thread, on which the client may be running. */
static void relax(void)
{
	for (unsigned i = 0; i < RELAX_COUNT; i++) {
#if defined(__x86_64__) || defined(__i386__)
		__builtin_ia32_pause();
#elif defined(__aarch64__)
		__asm__ volatile("yield");
#endif
	}
}

/*
 * As try_receive(), but keeps trying for a moment: waking a thread costs more than most requests
 * do, and a client's next request tends to follow at once. It spins only while *@credit is above 0,
 * and never calls sched_yield(), which on a busy machine gives away whole time slices.
 */
static ssize_t spin(const struct worker *worker, int *credit)
{
	if (*credit <= 0) {
		++*credit;
		return 0;
	}

	uint64_t until = clock_ns(CLOCK_MONOTONIC) + SPIN_NS;
	ssize_t size;
	while ((size = try_receive(worker)) == 0 && clock_ns(CLOCK_MONOTONIC) < until)
		relax();

	if (size == 0)
		*credit -= MISS_COST;
	else if (*credit < CREDIT_MAX)
		*credit += HIT_GAIN;
	return size;
}

/* Sleeps until there is a request. Returns its size, or -1 once the connection has ended. */
static ssize_t receive(const struct worker *worker)
{
	struct pollfd connection = { fuse_session_fd(worker->server->session), POLLIN, 0 };
	int timeout = IDLE_MS;
	ssize_t size = 0;

	while (size == 0) {
		if (poll(&connection, 1, timeout) == 0) {
			go_idle(worker);
			timeout = -1;
		}
		size = try_receive(worker);
	}
	return size;
}

static void serve(struct server *server, char *request, size_t size)
{
	struct request_head head;

	memcpy(&head, request, sizeof(head));
	server->counts[head.opcode < OPCODE_COUNT ? head.opcode : 0]++;

	server->caller = replay_is_caller(server->replay, (pid_t)head.pid)	 ? CALLER_REPLAY
			 : prefetch_is_caller(server->prefetch, (pid_t)head.pid) ? CALLER_PREFETCH
										 : CALLER_COMMAND;
	if (head.opcode < OPCODE_COUNT && changes_tree[head.opcode] &&
	    server->caller == CALLER_COMMAND)
		steps_note_write(server, (pid_t)head.pid, head.opcode == OPCODE_WRITE);
	if (!server->initialized)
		connection_accept(fuse_session_fd(server->session), request, size);
	/* libfuse before 3.17 does not know this request. It is a create, with the name "/". */
	if (head.opcode == OPCODE_TMPFILE) {
		head.opcode = OPCODE_CREATE;
		memcpy(request, &head, sizeof(head));
	}
	if (request_decline_if_new(fuse_session_fd(server->session), &head))
		return;
	fuse_session_process_buf(server->session,
				 &(struct fuse_buf){ .size = size, .mem = request });
	replay_collect(server->replay);
	tree_end_operation(server->tree);
	catch_up_if_behind(server);

	if (tree_has_invalidations(server->tree))
		invalidator_wake(server);
}

static void *work(void *data)
{
	struct worker worker = *(struct worker *)data;
	struct server *server = worker.server;
	int spin_credit = 0;

	free(data);
	for (;;) {
		ssize_t size = spin(&worker, &spin_credit);
		if (size == 0)
			size = receive(&worker);

		pthread_mutex_lock(&server->lock);
		prefetch_set_pace(server->prefetch, spin_credit > CREDIT_MAX / 2);
		if (size > 0)
			serve(server, worker.request, (size_t)size);
		if (size < 0 || server->workers - server->paused > 1)
			break;
		pthread_mutex_unlock(&server->lock);
	}

	transfer_free(worker.request);
	server->workers--;
	pthread_mutex_unlock(&server->lock);
	return NULL;
}

int worker_start(struct server *server)
{
	struct worker *worker = malloc(sizeof(*worker));
	if (!worker)
		return -ENOMEM;

	*worker = (struct worker){ .server = server, .request = transfer_new() };
	int r = worker->request ? thread_start(NULL, work, worker) : -ENOMEM;
	if (r < 0) {
		transfer_free(worker->request);
		free(worker);
		return r;
	}

	server->workers++;
	return 0;
}

bool worker_pause(void *data)
{
	struct server *server = data;

	if (server->editing)
		return false;
	if (server->workers - server->paused < 2 &&
	    (server->workers == WORKER_MAX || worker_start(server) < 0))
		return false;

	server->paused++;
	pthread_mutex_unlock(&server->lock);
	return true;
}

bool worker_resume(void *data)
{
	struct server *server = data;

	pthread_mutex_lock(&server->lock);
	server->paused--;
	return !server->stopped;
}
