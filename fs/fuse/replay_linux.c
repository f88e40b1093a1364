/*
 * The thread that repeats changes through the mount, and the answers that it gets. It opens and
 * closes by direct system calls, for the same reason as in thread_unshare_fds().
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/fuse/internal.h"

enum {
	/* After this much work without a break it rests, so a busy host costs commands little. */
	BURST_NS = 4 * 1000 * 1000,
	REST_MS = 36,
	MAX_WAIT_MS = 5000,
};

/* The system call that the thread is making. */
struct pretence {
	const struct notice *notice; /* NULL if it is to hear the truth */
	const struct notice_name *name;
	unsigned event; /* 0 to refuse the call */
	bool saw_name;
	bool saw_target;
};

/* All of it is under the server's lock. */
struct replay {
	struct server *server;
	pthread_cond_t wake;
	struct notices queue;
	struct notices done;
	bool started;
	bool has_ended;
	bool is_repeating; /* a notice that has left @queue */
	unsigned waiters;
	pid_t thread_id;
	bool is_recognized; /* a request has come with that id */
	struct pretence pretence;
	bool displaced; /* a false answer has pushed a real name out of the kernel's cache */
};

bool replay_is_caller(struct replay *replay, pid_t pid)
{
	if (!replay || pid == 0 || pid != replay->thread_id)
		return false;
	replay->is_recognized = true;
	return true;
}

int replay_look_up(struct replay *replay, struct node *directory, const char *name,
		   struct found *ret)
{
	struct pretence *pretence = &replay->pretence;
	const struct notice *notice = pretence->notice;
	struct tree *tree = replay->server->tree;
	_cleanup_free_ char *parent = NULL, *path = NULL;

	if (!notice)
		return 1;
	if (node_path(tree, directory, &parent) < 0 || !(path = path_join(parent, name)))
		return 1;

	const struct notice_name *known = pretence->name;
	bool exists = pretence->event & (NOTICE_REMOVED | NOTICE_RENAMED);
	if (streq(path, known->path)) {
		pretence->saw_name = true;
	} else if (pretence->event == NOTICE_RENAMED && streq(path, notice->to.path)) {
		known = &notice->to;
		exists = known->former != NULL;
		pretence->saw_target = true;
	} else {
		return 1;
	}
	replay->displaced |= node_has_child(tree, directory, name);
	return exists ? node_get_stand_in(tree, known->former, notice->is_directory, ret) : -ENOENT;
}

int replay_pretend(struct replay *replay, enum notice_event event, struct found *ret)
{
	const struct pretence *pretence = &replay->pretence;

	/* Without our lookup, the kernel has a real file in hand and would take it for removed. */
	if (pretence->event != event || !pretence->saw_name ||
	    (event == NOTICE_RENAMED && !pretence->saw_target))
		return -EPERM;
	return ret ? node_get_stand_in(replay->server->tree, NULL, pretence->notice->is_directory,
				       ret)
		   : 0;
}

static void pretend(struct replay *replay, const struct notice *notice,
		    const struct notice_name *name, unsigned event)
{
	pthread_mutex_lock(&replay->server->lock);
	replay->pretence = (struct pretence){ notice, name, event, false, false };
	pthread_mutex_unlock(&replay->server->lock);
}

/* A name in the mount. */
struct mounted_name {
	const struct notice_name *of;
	int parent_fd;
	const char *name;
};

static struct mounted_name open_name(const struct replay *replay, const struct notice_name *of)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY,
				.resolve =
					RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };
	const char *name = *of->path ? path_basename(of->path) : of->path;
	_cleanup_free_ char *parent = strndup(of->path, (size_t)(name - of->path));
	long fd = -1;

	if (parent)
		fd = syscall(SYS_openat2, replay->server->root_fd, *parent ? parent : ".", &how,
			     sizeof(how));
	return (struct mounted_name){ of, (int)fd, *name ? name : "." };
}

static void close_name(struct mounted_name *name)
{
	if (name->parent_fd >= 0)
		syscall(SYS_close, name->parent_fd);
}

/* An attempt to create a name makes the kernel look it up anew, whatever it has cached. */
static void create(struct replay *replay, const struct notice *notice,
		   const struct mounted_name *at, bool succeeds)
{
	pretend(replay, notice, at->of, succeeds ? NOTICE_CREATED : 0);
	if (notice->is_directory)
		mkdirat(at->parent_fd, at->name, 0700);
	else
		mknodat(at->parent_fd, at->name, S_IFREG | 0600, 0);
}

static void remove_name(struct replay *replay, const struct notice *notice,
			const struct mounted_name *at)
{
	create(replay, notice, at, false);
	pretend(replay, notice, at->of, NOTICE_REMOVED);
	unlinkat(at->parent_fd, at->name, notice->is_directory ? AT_REMOVEDIR : 0);
}

/* Ends the false answers. A working directory has no path until its name is looked up again. */
static void tell_truth(struct replay *replay, const struct notice *notice,
		       const struct mounted_name *at)
{
	struct stat status;

	pthread_mutex_lock(&replay->server->lock);
	bool displaced = replay->displaced;
	replay->pretence = (struct pretence){ 0 };
	pthread_mutex_unlock(&replay->server->lock);
	if (displaced && notice->is_directory)
		fstatat(at->parent_fd, at->name, &status, AT_SYMLINK_NOFOLLOW);
}

static void touch(const struct mounted_name *at, unsigned events)
{
	static const struct timespec only_mtime[] = { { .tv_nsec = UTIME_OMIT },
						      { .tv_nsec = UTIME_NOW } };
	struct stat status;

	if (events & NOTICE_MODIFIED)
		utimensat(at->parent_fd, at->name, only_mtime, AT_SYMLINK_NOFOLLOW);
	if (events & NOTICE_ATTRIBUTES)
		utimensat(at->parent_fd, at->name, NULL, AT_SYMLINK_NOFOLLOW);

	/* A program that is open for writing, however briefly, cannot be run. */
	if (!(events & NOTICE_CLOSED) ||
	    fstatat(at->parent_fd, at->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode) || (status.st_mode & 0111))
		return;

	long fd = syscall(SYS_openat, at->parent_fd, at->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
	if (fd >= 0)
		syscall(SYS_close, fd);
}

static void rename_name(struct replay *replay, const struct notice *notice,
			const struct mounted_name *from, const struct mounted_name *to)
{
	create(replay, notice, to, false);
	create(replay, notice, from, false);
	pretend(replay, notice, from->of, NOTICE_RENAMED);
	/* It fails if a directory has gone since, or another client got in between. */
	if (renameat(from->parent_fd, from->name, to->parent_fd, to->name) < 0) {
		remove_name(replay, notice, from);
		if (notice->to.former)
			remove_name(replay, notice, to);
		create(replay, notice, to, true);
	}
	tell_truth(replay, notice, to);
}

static void repeat(struct replay *replay, const struct notice *notice)
{
	_cleanup_(close_name) struct mounted_name at = open_name(replay, &notice->name);

	if (notice->events & NOTICE_RENAMED) {
		_cleanup_(close_name) struct mounted_name to = open_name(replay, &notice->to);

		rename_name(replay, notice, &at, &to);
	}
	if (notice->events & NOTICE_REMOVED)
		remove_name(replay, notice, &at);
	if (notice->events & NOTICE_CREATED)
		create(replay, notice, &at, true);
	tell_truth(replay, notice, &at);
	touch(&at, notice->events);
}

/* A request that the server took for a command's would be carried out, so make sure first. */
static bool introduce(struct replay *replay)
{
	struct server *server = replay->server;

	/* Holding /dev/fuse open in a killed process, it would wait for its reply for ever. */
	if (thread_unshare_fds(server->root_fd) < 0)
		return false;

	pthread_mutex_lock(&server->lock);
	replay->thread_id = gettid();
	pthread_mutex_unlock(&server->lock);
	mount_ping(server->root_fd);

	pthread_mutex_lock(&server->lock);
	bool is_recognized = replay->is_recognized;
	if (!is_recognized)
		replay->thread_id = 0;
	pthread_mutex_unlock(&server->lock);
	return is_recognized;
}

/*
 * The thread that makes the calls has none of the tree's descriptors, so it must not free a node.
 * It leaves each notice in @done, for replay_collect().
 */
static void *run(void *data)
{
	struct replay *replay = data;
	struct server *server = replay->server;
	uint64_t busy_ns = 0;

	bool is_recognized = introduce(replay);

	pthread_mutex_lock(&server->lock);
	while (is_recognized && !server->stopped) {
		struct notice *notice = notices_pop(&replay->queue);
		if (!notice) {
			pthread_cond_wait(&replay->wake, &server->lock);
			busy_ns = 0;
			continue;
		}

		notice_begin(notice);
		replay->displaced = false;
		replay->is_repeating = true;
		bool may_rest = replay->waiters == 0;
		pthread_mutex_unlock(&server->lock);
		uint64_t start = clock_ns(CLOCK_MONOTONIC);
		repeat(replay, notice);
		busy_ns += clock_ns(CLOCK_MONOTONIC) - start;
		if (may_rest && busy_ns >= BURST_NS) {
			sleep_ms(REST_MS);
			busy_ns = 0;
		}
		pthread_mutex_lock(&server->lock);
		replay->is_repeating = false;
		notices_move(&(struct notices){ notice, notice }, &replay->done);
	}
	replay->thread_id = 0;
	replay->has_ended = true;
	pthread_mutex_unlock(&server->lock);
	return NULL;
}

static void free_all(struct tree *tree, struct notices *notices)
{
	for (struct notice *notice; (notice = notices_pop(notices));)
		notice_free(tree, notice);
}

void replay_collect(struct replay *replay)
{
	if (replay)
		free_all(replay->server->tree, &replay->done);
}

void replay_add(struct replay *replay, struct notices *notices)
{
	if (!replay || !notices->first)
		return;

	notices_move(notices, &replay->queue);
	if (!replay->started)
		replay->started = thread_start(NULL, run, replay) == 0;
	pthread_cond_signal(&replay->wake);
}

void replay_wait(struct replay *replay)
{
	if (!replay)
		return;

	pthread_mutex_t *lock = &replay->server->lock;
	uint64_t deadline = monotonic_ms() + MAX_WAIT_MS;

	pthread_mutex_lock(lock);
	replay->waiters++;
	while (replay->started && !replay->has_ended &&
	       (replay->queue.first || replay->is_repeating) && monotonic_ms() < deadline) {
		pthread_mutex_unlock(lock);
		sleep_ms(1);
		pthread_mutex_lock(lock);
	}
	replay->waiters--;
	pthread_mutex_unlock(lock);
}

void replay_forget(struct replay *replay)
{
	if (!replay)
		return;
	tree_take_notices(replay->server->tree, &replay->queue);
	free_all(replay->server->tree, &replay->queue);
}

struct replay *replay_new(struct server *server)
{
	struct replay *replay = malloc(sizeof(*replay));

	if (replay)
		*replay = (struct replay){ .server = server, .wake = PTHREAD_COND_INITIALIZER };
	return replay;
}
