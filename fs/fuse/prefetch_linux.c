/* The prefetch threads, and the guess of which directory they should list. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/path.h"
#include "fs/fuse/internal.h"
#include "fs/layer/table.h"

enum {
	/* Several, since each one's requests queue behind those of the client's threads. */
	THREAD_MAX = 8,
	RECENT_COUNT = 64,
	QUEUE_MAX = 16,
	LOOKUPS_FOR_A_LISTING = 2,
	/* These bound the cost of a wrong guess. */
	DIRECTORY_SIZE_MAX = 256 << 10,
	BATCH_SIZE = 32 << 10,
	BATCH_COUNT_MAX = 8,
};

/* What clients have lately done in one directory. */
struct recent_directory {
	const struct node *directory; /* only compared */
	unsigned lookups;
};

struct prefetch {
	char *mount_point;
	struct recent_directory recent[RECENT_COUNT];
	size_t thread_count;

	pthread_mutex_t lock; /* for the fields below */
	pthread_cond_t wake;
	char *queue[QUEUE_MAX]; /* directories to list; the newest is last, and goes first */
	size_t queue_count;
	size_t idle_count;
};

/*
 * Lists the directory, unless it is huge. After a failure the client just asks for itself. The
 * system calls are direct for the same reason as in thread_unshare_fds().
 */
static void list_directory(const char *path)
{
	struct open_how how = { .flags = O_RDONLY | O_DIRECTORY, .resolve = RESOLVE_NO_SYMLINKS };
	struct statx status;
	char entries[BATCH_SIZE];

	long fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	if (fd < 0)
		return;

	if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE, &status) ==
		    0 &&
	    status.stx_size <= DIRECTORY_SIZE_MAX)
		for (size_t i = 0; i < BATCH_COUNT_MAX; i++)
			if (syscall(SYS_getdents64, fd, entries, sizeof(entries)) <= 0)
				break;
	syscall(SYS_close, fd);
}

static void *run(void *data)
{
	struct prefetch *prefetch = data;

	/* Holding /dev/fuse open in a killed process, it would wait for its reply for ever. */
	if (thread_unshare_fds(-1) < 0)
		return NULL;

	pthread_mutex_lock(&prefetch->lock);
	for (;;) {
		if (prefetch->queue_count == 0) {
			prefetch->idle_count++;
			pthread_cond_wait(&prefetch->wake, &prefetch->lock);
			prefetch->idle_count--;
			continue;
		}

		_cleanup_free_ char *path = prefetch->queue[--prefetch->queue_count];
		pthread_mutex_unlock(&prefetch->lock);
		list_directory(path);
		pthread_mutex_lock(&prefetch->lock);
	}
}

/* Takes @path. */
static void enqueue(struct prefetch *prefetch, char *path)
{
	pthread_mutex_lock(&prefetch->lock);
	if (prefetch->queue_count == QUEUE_MAX) {
		free(prefetch->queue[0]);
		memmove(prefetch->queue, prefetch->queue + 1,
			--prefetch->queue_count * sizeof(path));
	}
	prefetch->queue[prefetch->queue_count++] = path;
	bool needs_thread = prefetch->queue_count > prefetch->idle_count;
	pthread_mutex_unlock(&prefetch->lock);

	pthread_cond_signal(&prefetch->wake);
	if (needs_thread && prefetch->thread_count < THREAD_MAX &&
	    thread_start(NULL, run, prefetch) == 0)
		prefetch->thread_count++;
}

static struct recent_directory *recent_of(struct prefetch *prefetch, const struct node *directory)
{
	struct recent_directory *recent =
		&prefetch->recent[hash_number((uintptr_t)directory) % RECENT_COUNT];

	if (recent->directory != directory)
		*recent = (struct recent_directory){ .directory = directory };
	return recent;
}

void prefetch_note_lookup(struct prefetch *prefetch, struct tree *tree,
			  const struct node *directory)
{
	_cleanup_free_ char *inside = NULL;

	if (!prefetch || !directory ||
	    ++recent_of(prefetch, directory)->lookups != LOOKUPS_FOR_A_LISTING ||
	    node_path(tree, directory, &inside) < 0)
		return;

	char *path = path_join(prefetch->mount_point, inside);
	if (path)
		enqueue(prefetch, path);
}

void prefetch_note_listing(struct prefetch *prefetch, const struct node *directory)
{
	if (prefetch && directory)
		recent_of(prefetch, directory)->lookups = LOOKUPS_FOR_A_LISTING;
}

struct prefetch *prefetch_new(const char *mount_point)
{
	struct prefetch *prefetch = malloc(sizeof(*prefetch));
	if (!prefetch)
		return NULL;

	*prefetch = (struct prefetch){
		.mount_point = strdup(mount_point),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
	};
	if (!prefetch->mount_point)
		free(TAKE_PTR(prefetch));
	return prefetch;
}
