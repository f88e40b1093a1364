/* The prefetch threads, and the guess of which directory they should list. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/path.h"
#include "fs/fuse/session.h"
#include "fs/layer/table.h"

enum {
	/* A scout's request waits its turn behind those of each of the client's threads. */
	SCOUT_MAX = 8,
	TRAIL_COUNT = 64,
	ERRAND_COUNT = 16,
	LOOKUPS_FOR_A_LISTING = 2,
	/* What a wrong guess can cost. */
	DIRECTORY_SIZE_MAX = 256 << 10,
	BATCH_SIZE = 32 << 10,
	BATCH_COUNT_MAX = 8,
};

/* What clients have lately done in one directory. */
struct trail {
	const struct node *directory; /* only compared */
	unsigned lookups;
};

struct scouts {
	char *mount_point;
	struct trail trails[TRAIL_COUNT];
	size_t thread_count;

	pthread_mutex_t lock; /* guards what follows */
	pthread_cond_t wake;
	char *errands[ERRAND_COUNT]; /* directories to list; the latest, and most useful, last */
	size_t errand_count;
	size_t idle_count;
};

/*
 * Lists the directory, unless it is huge. After a failure the client just asks for itself. The
 * system calls are direct for the same reason as in thread_part_ways().
 */
static void scout_list(const char *path)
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
	struct scouts *scouts = data;

	/* If it held the connection open, then in a killed process it would wait for ever. */
	if (thread_part_ways(-1) < 0)
		return NULL;

	pthread_mutex_lock(&scouts->lock);
	for (;;) {
		if (scouts->errand_count == 0) {
			scouts->idle_count++;
			pthread_cond_wait(&scouts->wake, &scouts->lock);
			scouts->idle_count--;
			continue;
		}

		_cleanup_free_ char *path = scouts->errands[--scouts->errand_count];
		pthread_mutex_unlock(&scouts->lock);
		scout_list(path);
		pthread_mutex_lock(&scouts->lock);
	}
}

/* Takes @path. */
static void send_out(struct scouts *scouts, char *path)
{
	pthread_mutex_lock(&scouts->lock);
	if (scouts->errand_count == ERRAND_COUNT) {
		free(scouts->errands[0]);
		memmove(scouts->errands, scouts->errands + 1,
			--scouts->errand_count * sizeof(path));
	}
	scouts->errands[scouts->errand_count++] = path;
	bool short_handed = scouts->errand_count > scouts->idle_count;
	pthread_mutex_unlock(&scouts->lock);

	pthread_cond_signal(&scouts->wake);
	if (short_handed && scouts->thread_count < SCOUT_MAX &&
	    thread_start(NULL, run, scouts) == 0)
		scouts->thread_count++;
}

static struct trail *trail_of(struct scouts *scouts, const struct node *directory)
{
	struct trail *trail = &scouts->trails[hash_number((uintptr_t)directory) % TRAIL_COUNT];

	if (trail->directory != directory)
		*trail = (struct trail){ .directory = directory };
	return trail;
}

void scouts_note_lookup(struct scouts *scouts, struct tree *tree, const struct node *directory)
{
	_cleanup_free_ char *inside = NULL;

	if (!scouts || !directory ||
	    ++trail_of(scouts, directory)->lookups != LOOKUPS_FOR_A_LISTING ||
	    node_path(tree, directory, &inside) < 0)
		return;

	char *path = path_join(scouts->mount_point, inside);
	if (path)
		send_out(scouts, path);
}

void scouts_note_listing(struct scouts *scouts, const struct node *directory)
{
	if (scouts && directory)
		trail_of(scouts, directory)->lookups = LOOKUPS_FOR_A_LISTING;
}

struct scouts *scouts_new(const char *mount_point)
{
	struct scouts *scouts = malloc(sizeof(*scouts));
	if (!scouts)
		return NULL;

	*scouts = (struct scouts){
		.mount_point = strdup(mount_point),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
	};
	if (!scouts->mount_point)
		free(TAKE_PTR(scouts));
	return scouts;
}
