/*
 * Loading, following and extending a trace.
 *
 * A client makes no request for what has been prefetched, so nothing shows how far it has got until
 * it runs past the end of what was handed out. Then it gets several times as much again, as with a
 * file's read-ahead. So the work that is wasted stays in proportion to the work that is used.
 */
#include "fs/fuse/trace.h"

#include <string.h>

#include "common/file.h"
#include "fs/layer/table.h"

enum {
	FILE_SIZE_MAX = 4 << 20,
	/* A command that asks for less than this does not pay for loading the file. */
	ACCESSES_BEFORE_LOADING = 8,
	/* With fewer, there is too little to gain for a trace to be begun. */
	FIRST_COUNT_MIN = 100,
	FIRST_LEAD = 32,
	LEAD_GROWTH = 4,
	LEAD_MAX = 1 << 13,
	/* A client that skips no more than this still counts as following. */
	GAP_MAX = 32,
};

struct item {
	struct table_link link;
	const char *record;
	uint32_t lead; /* how many were handed out with it; 0 if it has not been */
};

struct trace {
	int fd;
	unsigned accesses; /* since the last save, up to ACCESSES_BEFORE_LOADING */
	struct buffer file;
	struct item *items; /* the records in @file, each once */
	size_t count;
	struct hash_table by_record;
	struct buffer added;
	size_t added_count;
};

struct trace *trace_new(int fd)
{
	struct trace *trace = malloc(sizeof(*trace));

	if (trace)
		*trace = (struct trace){ .fd = fd };
	else
		close(fd);
	return trace;
}

static void unload(struct trace *trace)
{
	table_clear(&trace->by_record);
	free(trace->items);
	buffer_clear(&trace->file);
	buffer_clear(&trace->added);
	*trace = (struct trace){ .fd = trace->fd };
}

void trace_free(struct trace *trace)
{
	unload(trace);
	close(trace->fd);
	free(trace);
}

static uint64_t hash_access(enum access access, const char *path)
{
	return hash_seeded(access, path, strlen(path));
}

/* By its hash alone, so that records made to collide cost no more than others. */
static struct item *find(const struct trace *trace, uint64_t hash)
{
	return table_find(&trace->by_record, hash, NULL);
}

/* After a failure the trace is just shorter. */
static void load(struct trace *trace)
{
	struct buffer *file = &trace->file;
	size_t room = 0;

	if (lseek(trace->fd, 0, SEEK_SET) < 0 || read_all(trace->fd, FILE_SIZE_MAX, file) < 0)
		return;
	for (size_t at = 0; at < file->size; at += strlen(file->data + at) + 1)
		room += file->data[at] != '\0';
	trace->items = calloc(room + 1, sizeof(*trace->items));

	for (size_t at = 0; trace->items && at < file->size; at += strlen(file->data + at) + 1) {
		const char *record = file->data + at;
		if (!*record)
			continue;

		struct item *item = &trace->items[trace->count];
		uint64_t hash = hash_access((enum access)record[0], record + 1);
		item->record = record;
		if (!find(trace, hash) && table_add(&trace->by_record, &item->link, hash) == 0)
			trace->count++;
	}
}

/* How many items to hand out after the one at @index, which the client has reached by itself. */
static uint32_t choose_lead(const struct trace *trace, size_t index)
{
	for (size_t gap = 1; gap <= GAP_MAX && gap <= index; gap++) {
		uint32_t last = trace->items[index - gap].lead;

		if (last > 0)
			return last < LEAD_MAX / LEAD_GROWTH ? last * LEAD_GROWTH : LEAD_MAX;
	}
	return FIRST_LEAD;
}

static void hand_out(struct trace *trace, size_t index, struct buffer *out)
{
	uint32_t lead = trace->items[index].lead = choose_lead(trace, index);

	for (size_t i = index + 1; i <= index + lead && i < trace->count; i++) {
		struct item *item = &trace->items[i];

		if (item->lead == 0)
			buffer_append(out, item->record, strlen(item->record) + 1);
		item->lead = lead;
	}
}

bool trace_follow(struct trace *trace, enum access access, const char *path, struct buffer *out)
{
	if (trace->accesses < ACCESSES_BEFORE_LOADING) {
		if (++trace->accesses == ACCESSES_BEFORE_LOADING)
			load(trace);
		return true;
	}

	const struct item *item = find(trace, hash_access(access, path));
	if (item && item->lead == 0)
		hand_out(trace, (size_t)(item - trace->items), out);
	return item != NULL;
}

void trace_add(struct trace *trace, enum access access, const char *path)
{
	size_t size = strlen(path) + 1;

	if (trace->added.size + size >= FILE_SIZE_MAX / 2)
		return;
	buffer_append(&trace->added, &(char){ (char)access }, 1);
	buffer_append(&trace->added, path, size);
	trace->added_count++;
}

void trace_save(struct trace *trace)
{
	const struct buffer *added = &trace->added;
	bool grows = trace->added_count >= (trace->count > 0 ? 1 : FIRST_COUNT_MIN);
	off_t size = grows && !added->failed ? lseek(trace->fd, 0, SEEK_END) : -1;

	/* A full file starts again, which also rids it of paths that are gone. */
	if (size >= 0 &&
	    ((size_t)size + added->size <= FILE_SIZE_MAX || ftruncate(trace->fd, 0) == 0))
		write_all(trace->fd, added->data, added->size);
	unload(trace);
}
