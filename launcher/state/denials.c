/*
 * The denials file: a header, a table of counters, and a text for each counter.
 *
 * A writer reads the table alone, so a flood of repeats costs one read and two small writes
 * each. A counter holds the hash of its text, which both finds a repeat and tells a reader that the
 * two belong together after a writer was killed between them. Times rise strictly within a file,
 * so that a reader's cursor misses nothing.
 */
#include "launcher/state/denials.h"

#include <fcntl.h>
#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "launcher/state/ids.h"
#include "launcher/state/sandbox.h"

#define MAGIC "sbx denials 1\n"

enum {
	SLOT_COUNT = 512,
	TEXT_SIZE = 1024,
	NS_PER_MS = 1000000,
};

struct denial_counter {
	uint64_t hash;
	uint64_t count; /* 0: the slot is free */
	uint64_t first_ns;
	uint64_t last_ns;
};

struct denial_table {
	char magic[32];
	struct denial_counter counters[SLOT_COUNT];
};

/* A text is these, each followed by a NUL. With the NULs, the longest add up to TEXT_SIZE. */
static const struct {
	const char *key;
	size_t max_size;
} fields[] = { { "kind", 15 }, { "op", 31 }, { "target", 719 }, { "rule", 255 } };

static uint64_t text_offset(size_t slot)
{
	return sizeof(struct denial_table) + slot * TEXT_SIZE;
}

static void encode(const struct denial *denial, char text[static TEXT_SIZE])
{
	static const char ellipsis[] = { '.', '.', '.' };
	const char *const values[] = { denial->kind, denial->op, denial->target, denial->rule };

	memset(text, 0, TEXT_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const char *value = values[i] ? values[i] : "";
		size_t size = strnlen(value, fields[i].max_size);

		memcpy(text, value, size);
		if (value[size] != '\0')
			memcpy(text + size - sizeof(ellipsis), ellipsis, sizeof(ellipsis));
		text += size + 1;
	}
}

/* Returns 1, or 0 if the file has no header yet. */
static int read_table(int fd, struct denial_table *table)
{
	memset(table, 0, sizeof(*table));
	ssize_t size = pread_full(fd, table, sizeof(*table), 0);
	if (size < 0)
		return (int)size;
	if (table->magic[0] == '\0')
		return 0;
	return memcmp(table->magic, MAGIC, sizeof(MAGIC)) == 0 ? 1 : -EBADMSG;
}

int denials_open(int sandbox_dir_fd)
{
	int fd = openat(sandbox_dir_fd, SANDBOX_DENIALS, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
			0600);

	return fd < 0 ? negative_errno() : fd;
}

/* The slot that counts @hash, else a free one, else the one longest untouched. */
static size_t choose_slot(const struct denial_table *table, uint64_t hash)
{
	size_t oldest = 0;

	for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
		if (table->counters[slot].hash == hash)
			return slot;
		if (table->counters[slot].last_ns < table->counters[oldest].last_ns)
			oldest = slot;
	}
	return oldest;
}

static uint64_t next_time(const struct denial_table *table)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);

	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		if (table->counters[slot].last_ns >= now)
			now = table->counters[slot].last_ns + 1;
	return now;
}

static int record_locked(int fd, const char text[static TEXT_SIZE])
{
	struct denial_table table;

	int r = read_table(fd, &table);
	if (r == 0)
		r = pwrite_all(fd, MAGIC, sizeof(MAGIC), 0);
	if (r < 0)
		return r;

	uint64_t hash = hash_bytes(text, TEXT_SIZE);
	uint64_t now = next_time(&table);
	size_t slot = choose_slot(&table, hash);
	struct denial_counter counter = table.counters[slot];

	if (counter.hash != hash)
		counter = (struct denial_counter){ .hash = hash, .first_ns = now };
	counter.count += counter.count < INT64_MAX;
	counter.last_ns = now;

	/* Also for a repeat: a writer that was killed may have overwritten the text. */
	r = pwrite_all(fd, text, TEXT_SIZE, text_offset(slot));
	if (r < 0)
		return r;
	return pwrite_all(fd, &counter, sizeof(counter),
			  offsetof(struct denial_table, counters) + slot * sizeof(counter));
}

int denials_record(int fd, const struct denial *denial)
{
	char text[TEXT_SIZE];

	encode(denial, text);
	int r = lock_take(fd, 0, LOCK_FLAG_WAIT);
	if (r < 0)
		return r;
	r = record_locked(fd, text);
	lock_release(fd, 0);
	return r;
}

/* Appends nothing if the text is not the counter's. */
static int append_entry(int fd, size_t slot, const struct denial_counter *counter, json_t *entries)
{
	char text[TEXT_SIZE + ARRAY_SIZE(fields)] = { 0 };

	ssize_t size = pread_full(fd, text, TEXT_SIZE, text_offset(slot));
	if (size < 0)
		return (int)size;
	if (hash_bytes(text, TEXT_SIZE) != counter->hash)
		return 0;

	_cleanup_json_ json_t *entry = json_object();
	const char *value = text;
	int failed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		failed |= json_object_set_new(entry, fields[i].key, json_text(value));
		value += strlen(value) + 1;
	}
	failed |= json_object_update_new(
		entry, json_pack("{sIsIsI}", "count", (json_int_t)(counter->count & INT64_MAX),
				 "first_ms", (json_int_t)(counter->first_ns / NS_PER_MS), "last_ms",
				 (json_int_t)(counter->last_ns / NS_PER_MS)));
	return failed || json_array_append(entries, entry) < 0 ? -ENOMEM : 0;
}

static int compare_last_touch(const void *a, const void *b)
{
	const struct denial_counter *const *left = a, *const *right = b;

	return ((*left)->last_ns > (*right)->last_ns) - ((*left)->last_ns < (*right)->last_ns);
}

static int read_entries(int fd, uint64_t *cursor, json_t *entries)
{
	const struct denial_counter *fresh[SLOT_COUNT];
	struct denial_table table;
	size_t count = 0;

	int r = lock_take(fd, 0, LOCK_FLAG_SHARED | LOCK_FLAG_WAIT);
	if (r >= 0)
		r = read_table(fd, &table);
	if (r <= 0)
		return r;

	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		if (table.counters[slot].count > 0 && table.counters[slot].last_ns >= *cursor)
			fresh[count++] = &table.counters[slot];
	qsort(fresh, count, sizeof(const struct denial_counter *), compare_last_touch);

	for (size_t i = 0; i < count; i++) {
		r = append_entry(fd, (size_t)(fresh[i] - table.counters), fresh[i], entries);
		if (r < 0)
			return r;
	}
	if (count > 0)
		*cursor = fresh[count - 1]->last_ns + 1;
	return 0;
}

int denials_follow(int sandbox_dir_fd, uint64_t *cursor, json_t **ret, struct sbx_error *err)
{
	_cleanup_json_ json_t *entries = json_array();
	if (!entries)
		return error_oom(err);

	_cleanup_close_ int fd =
		openat(sandbox_dir_fd, SANDBOX_DENIALS, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	int r = fd < 0 ? negative_errno() : read_entries(fd, cursor, entries);
	/* Closing is not enough if another thread has forked meanwhile. */
	if (fd >= 0)
		lock_release(fd, 0);
	if (r == -EBADMSG)
		return error_set(err, r,
				 "the denial log is damaged or from a newer sbx; delete the file "
				 "'" SANDBOX_DENIALS "' in the sandbox's directory");
	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot read the denial log");

	*ret = TAKE_PTR(entries);
	return 0;
}

int denials_read(int sandbox_dir_fd, uint64_t since_ns, json_t **ret, struct sbx_error *err)
{
	return denials_follow(sandbox_dir_fd, &since_ns, ret, err);
}
