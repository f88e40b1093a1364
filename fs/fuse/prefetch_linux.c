/* The prefetch threads, and the choice of what they fetch. */
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/fuse/fetch_linux.h"
#include "fs/fuse/internal.h"
#include "fs/layer/table.h"

enum {
	/* Several, since each one's requests queue behind those of the client's threads. */
	THREAD_MAX = 8,
	/* Of those, for the trace: more would only take time from the client. */
	TRACING_MAX = 2,
	RECENT_COUNT = 64,
	LISTINGS_MAX = 16,
	LOOKUPS_FOR_A_LISTING = 2,
};

/* What clients have lately done in one directory. */
struct recent_directory {
	const struct node *directory; /* only compared */
	unsigned lookups;
};

struct fetcher {
	struct prefetch *prefetch;
	_Atomic pid_t thread_id;
	atomic_bool is_recognized; /* a request has come with that id */
};

struct prefetch {
	struct tree *tree;
	char *mount_point;
	struct trace *trace; /* may be NULL */
	bool is_tight;
	struct recent_directory recent[RECENT_COUNT];
	struct fetcher fetchers[THREAD_MAX];
	size_t thread_count;

	pthread_mutex_t lock; /* for the fields below */
	pthread_cond_t wake;
	/* Both hold records as trace_note() gives them. */
	char *listings[LISTINGS_MAX]; /* the newest is last, and goes first */
	size_t listing_count;
	struct buffer traced; /* these wait for the listings, and go in order */
	size_t traced_done;
	size_t tracing_count; /* threads at work on those */
	size_t idle_count;
};

static void drop_traced(struct prefetch *prefetch)
{
	buffer_clear(&prefetch->traced);
	prefetch->traced_done = 0;
}

/* With @lock held. NULL if there is nothing to do. */
static char *take_traced(struct prefetch *prefetch)
{
	if (prefetch->traced_done == prefetch->traced.size) {
		drop_traced(prefetch);
		return NULL;
	}
	if (prefetch->tracing_count == TRACING_MAX)
		return NULL;

	const char *record = prefetch->traced.data + prefetch->traced_done;
	prefetch->traced_done += strlen(record) + 1;
	return strdup(record);
}

static void *run(void *data)
{
	struct fetcher *fetcher = data;
	struct prefetch *prefetch = fetcher->prefetch;

	/* Holding /dev/fuse open in a killed process, it would wait for its reply for ever. */
	if (thread_unshare_fds(-1) < 0)
		return NULL;

	/* Unless the server can tell this thread from a command, it must read nothing. */
	fetcher->thread_id = gettid();
	int root_fd = (int)syscall(SYS_openat, AT_FDCWD, prefetch->mount_point, O_LOOKUP);
	if (root_fd < 0 || mount_ping(root_fd) < 0 || !fetcher->is_recognized)
		return NULL;

	pthread_mutex_lock(&prefetch->lock);
	for (;;) {
		bool is_traced = prefetch->listing_count == 0;
		_cleanup_free_ char *record =
			is_traced ? take_traced(prefetch)
				  : prefetch->listings[--prefetch->listing_count];
		if (!record) {
			prefetch->idle_count++;
			pthread_cond_wait(&prefetch->wake, &prefetch->lock);
			prefetch->idle_count--;
			continue;
		}

		prefetch->tracing_count += is_traced;
		pthread_mutex_unlock(&prefetch->lock);
		fetch(root_fd, (enum access)record[0], record + 1);
		pthread_mutex_lock(&prefetch->lock);
		prefetch->tracing_count -= is_traced;
	}
}

/* Unlocks, and sets @count more threads to work as far as there may be that many. */
static void unlock_and_wake(struct prefetch *prefetch, size_t count)
{
	size_t idle_count = prefetch->idle_count;

	pthread_mutex_unlock(&prefetch->lock);
	for (size_t i = 0; i < count; i++) {
		struct fetcher *fetcher = prefetch->fetchers + prefetch->thread_count;

		if (i < idle_count) {
			pthread_cond_signal(&prefetch->wake);
		} else if (prefetch->thread_count < THREAD_MAX) {
			fetcher->prefetch = prefetch;
			prefetch->thread_count += thread_start(NULL, run, fetcher) == 0;
		}
	}
}

bool prefetch_is_caller(struct prefetch *prefetch, pid_t pid)
{
	for (size_t i = 0; prefetch && pid != 0 && i < prefetch->thread_count; i++)
		if (prefetch->fetchers[i].thread_id == pid) {
			prefetch->fetchers[i].is_recognized = true;
			return true;
		}
	return false;
}

static void follow_trace(struct prefetch *prefetch, enum access access, const char *path)
{
	_cleanup_buffer_ struct buffer next = { 0 };

	if (prefetch->trace && !trace_follow(prefetch->trace, access, path, &next) &&
	    !prefetch->is_tight)
		trace_add(prefetch->trace, access, path);
	if (next.size == 0 || next.failed)
		return;

	pthread_mutex_lock(&prefetch->lock);
	buffer_append(&prefetch->traced, next.data, next.size);
	unlock_and_wake(prefetch, TRACING_MAX - prefetch->tracing_count);
}

static struct recent_directory *recent_of(struct prefetch *prefetch, const struct node *directory)
{
	struct recent_directory *recent =
		&prefetch->recent[hash_number((uintptr_t)directory) % RECENT_COUNT];

	if (recent->directory != directory)
		*recent = (struct recent_directory){ .directory = directory };
	return recent;
}

void prefetch_note(struct prefetch *prefetch, enum access access, const struct node *node,
		   const char *name)
{
	_cleanup_free_ char *path = NULL, *joined = NULL;

	if (!prefetch)
		return;
	if (access == ACCESS_LIST)
		recent_of(prefetch, node)->lookups = LOOKUPS_FOR_A_LISTING;
	/* The listing that is under way stands for it. */
	if (name && recent_of(prefetch, node)->lookups >= LOOKUPS_FOR_A_LISTING)
		return;
	if (prefetch->trace && node_is_of_base(node) &&
	    node_path(prefetch->tree, node, &path) == 0 &&
	    (!name || (joined = path_join(path, name))))
		follow_trace(prefetch, access, name ? joined : path);
}

void prefetch_note_file(struct prefetch *prefetch, const struct node *directory)
{
	_cleanup_free_ char *path = NULL;

	if (!prefetch || !directory ||
	    ++recent_of(prefetch, directory)->lookups != LOOKUPS_FOR_A_LISTING ||
	    node_path(prefetch->tree, directory, &path) < 0)
		return;

	char *record = text_format("%c%s", ACCESS_LIST, path);
	if (!record)
		return;

	pthread_mutex_lock(&prefetch->lock);
	if (prefetch->listing_count == LISTINGS_MAX) {
		free(prefetch->listings[0]);
		memmove(prefetch->listings, prefetch->listings + 1,
			--prefetch->listing_count * sizeof(record));
	}
	prefetch->listings[prefetch->listing_count++] = record;
	unlock_and_wake(prefetch, 1);
	follow_trace(prefetch, ACCESS_LIST, path);
}

void prefetch_set_pace(struct prefetch *prefetch, bool is_tight)
{
	if (prefetch)
		prefetch->is_tight = is_tight;
}

void prefetch_rest(struct prefetch *prefetch)
{
	if (!prefetch || !prefetch->trace)
		return;

	trace_save(prefetch->trace);
	pthread_mutex_lock(&prefetch->lock);
	drop_traced(prefetch);
	pthread_mutex_unlock(&prefetch->lock);
}

struct prefetch *prefetch_new(struct tree *tree, const char *mount_point, int trace_fd)
{
	_cleanup_(trace_freep) struct trace *trace = trace_fd < 0 ? NULL : trace_new(trace_fd);
	_cleanup_free_ char *copy = strdup(mount_point);

	struct prefetch *prefetch = copy ? malloc(sizeof(*prefetch)) : NULL;
	if (prefetch)
		*prefetch = (struct prefetch){
			.tree = tree,
			.mount_point = TAKE_PTR(copy),
			.trace = TAKE_PTR(trace),
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.wake = PTHREAD_COND_INITIALIZER,
		};
	return prefetch;
}
