/*
 * The times of the files that an update writes, chosen so that no build is stale afterwards.
 *
 * A change must look newer than all that the host has built so far, so it gets a fresh time. One
 * change may be built from another, so those times are a microsecond apart, in the order in which
 * the files were written. Ignored output keeps its own time, since a source that the host has
 * edited meanwhile must stay newer than it. A file that the sandbox wrote and the host already has
 * is touched in its turn: what was built before may come from other bytes.
 */
#include <string.h>

#include "common/clock.h"
#include "common/path.h"
#include "common/platform.h"
#include "fs/change/host_dir.h"
#include "fs/change/host_update.h"

enum {
	STEP_NS = 1000,
	SECOND_NS = 1000000000,
	CLOCK_TICK_MS = 20, /* at most, of a disk that records fractions of a second */
};

struct timed_file {
	const char *path;
	size_t index;  /* in the journal */
	bool in_place; /* the host has these bytes already, so there is no temporary file */
	bool merged;   /* it holds host edits, which nothing was built from yet */
	struct timespec written;
};

struct timed_files {
	struct timed_file *items;
	size_t count;
	struct timed_file probe; /* the oldest of all that get a temporary file */
};

static int compare_written(const void *left, const void *right)
{
	const struct timed_file *a = left, *b = right;

	return a->merged != b->merged ? a->merged - b->merged
				      : time_compare(a->written, b->written);
}

/* A NULL @time is now. @ret, which may be NULL, gets the file's time afterwards. */
static int set_time(const struct host_update *update, const struct timed_file *file,
		    const struct timespec *time, struct timespec *ret)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  time ? *time
					       : (struct timespec){ .tv_nsec = UTIME_NOW } };
	_cleanup_free_ char *staged = NULL;
	_cleanup_close_ int fd = file->in_place ? host_open_parent(update->cursor, file->path)
						: host_staging_open(update, file->index, &staged);
	const char *name = staged ? staged : path_basename(file->path);
	struct stat status;

	if (fd < 0)
		return fd;
	if (utimensat(fd, name, times, AT_SYMLINK_NOFOLLOW) < 0 && errno != EPERM &&
	    errno != ENOTSUP && errno != ENOSYS)
		return negative_errno();
	if (ret && fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	if (ret)
		*ret = status.st_mtim;
	return 0;
}

static struct timespec add_steps(struct timespec time, size_t steps)
{
	uint64_t ns = (uint64_t)time.tv_nsec + (uint64_t)steps * STEP_NS;

	return (struct timespec){ time.tv_sec + (time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS) };
}

/*
 * Finds the start of @steps free times by the disk's own clock, which lags the system's or is a
 * server's. Waits until they are past, so that whatever is written next is newer.
 */
static int reserve_times(const struct host_update *update, const struct timed_file *probe,
			 size_t steps, struct timespec *ret)
{
	size_t limit_ms = CLOCK_TICK_MS + steps * STEP_NS / 1000000;

	int r = set_time(update, probe, NULL, ret);
	struct timespec now = *ret, end = add_steps(*ret, steps);
	for (size_t ms = 0; r >= 0 && ms < limit_ms && time_compare(now, end) <= 0; ms++) {
		sleep_ms(1);
		r = set_time(update, probe, NULL, &now);
	}
	return r;
}

static int set_fresh_times(const struct host_update *update, struct timed_files *files)
{
	struct timespec time = { 0 };
	size_t first = 0;

	qsort(files->items, files->count, sizeof(*files->items), compare_written);
	/* Nothing that this update writes can have been built from those before the oldest. */
	while (first < files->count && files->items[first].in_place &&
	       time_compare(files->items[first].written, files->probe.written) <= 0)
		first++;
	if (first == files->count)
		return 0;

	int r = reserve_times(update, &files->probe, files->count, &time);
	/* It may be one that keeps its own time. Otherwise it gets a fresh one below. */
	if (r >= 0)
		r = set_time(update, &files->probe, &files->probe.written, NULL);
	for (size_t i = first; r >= 0 && i < files->count; i++) {
		const struct timed_file *file = &files->items[i];

		if (i == first || compare_written(file - 1, file) != 0)
			time = add_steps(time, 1);
		r = set_time(update, file, &time, NULL);
		/* The host may have removed its file meanwhile. */
		if (file->in_place && r == -ENOENT)
			r = 0;
	}
	return r;
}

/* Gives a temporary file its own time if it is to keep that, and otherwise adds it to @fresh. */
static int time_entry(const struct host_update *update, size_t index, struct timed_files *fresh)
{
	const struct journal_entry *entry = &update->journal->items[index];
	bool same_bytes = entry->before.copy == entry->after.copy;
	bool applies = update->to == AFTER_APPLY;
	const struct timed_file file = {
		.path = entry->path,
		.index = index,
		.merged = applies && !same_bytes && entry->after.copy != entry->sandbox.copy,
		.written = applies && !same_bytes ? entry->sandbox_mtime : entry->host_mtime,
	};

	if (!update->steps[index].needed || !mode_is_file(entry_on_host(entry, update->to)->mode))
		return 0;
	if (!fresh->probe.path || time_compare(file.written, fresh->probe.written) < 0)
		fresh->probe = file;
	if ((same_bytes || entry->ignored) && !file.merged && !time_is_zero(file.written))
		return set_time(update, &file, &file.written, NULL);
	fresh->items[fresh->count++] = file;
	return 0;
}

int host_update_set_times(const struct host_update *update)
{
	const struct journal *journal = update->journal;
	_cleanup_free_ struct timed_file *items =
		calloc(journal->count + journal->rewritten_count + 1, sizeof(*items));
	struct timed_files fresh = { .items = items };
	int r = items ? 0 : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < journal->count; i++)
		r = time_entry(update, i, &fresh);
	if (r < 0 || !fresh.probe.path)
		return r;

	for (size_t i = 0; update->to == AFTER_APPLY && i < journal->rewritten_count; i++)
		items[fresh.count++] = (struct timed_file){
			.path = journal->rewritten[i].path,
			.in_place = true,
			.written = journal->rewritten[i].mtime,
		};
	return set_fresh_times(update, &fresh);
}
