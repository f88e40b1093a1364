/*
 * The traffic file: a row of entries, each written whole. None is ever dropped, so a command cannot
 * push the record of one host out by reaching many others.
 */
#include "launcher/state/traffic.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/text.h"
#include "launcher/state/sandbox.h"

#define OTHER_TARGETS "*"

enum {
	ENTRY_LIMIT = 512,
	NS_PER_MS = 1000000,
};

struct traffic_entry {
	struct traffic total;
	uint64_t first_ms, last_ms;
	char target[280];
};

struct traffic_table {
	size_t count;
	struct traffic_entry entries[ENTRY_LIMIT];
};

int traffic_open(int sandbox_dir_fd)
{
	int fd = openat(sandbox_dir_fd, SANDBOX_TRAFFIC, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
			0600);

	return fd < 0 ? negative_errno() : fd;
}

/* Leaves out an entry that a full disk has cut short. */
static int read_table(int fd, struct traffic_table *table)
{
	ssize_t size = pread_full(fd, table->entries, sizeof(table->entries), 0);
	if (size < 0)
		return (int)size;

	table->count = (size_t)size / sizeof(struct traffic_entry);
	for (size_t i = 0; i < table->count; i++)
		table->entries[i].target[sizeof(table->entries[i].target) - 1] = '\0';
	return 0;
}

static int add_to_table(int fd, struct traffic_table *table, const char *target,
			struct traffic more)
{
	uint64_t now = clock_ns(CLOCK_REALTIME) / NS_PER_MS;
	size_t slot = 0;

	while (slot < table->count && slot < ENTRY_LIMIT - 1 &&
	       !streq(table->entries[slot].target, target))
		slot++;

	struct traffic_entry *entry = &table->entries[slot];
	if (slot == table->count) {
		*entry = (struct traffic_entry){ .first_ms = now };
		snprintf(entry->target, sizeof(entry->target), "%s",
			 slot < ENTRY_LIMIT - 1 ? target : OTHER_TARGETS);
	}
	entry->total.connections += more.connections;
	entry->total.sent += more.sent;
	entry->total.received += more.received;
	entry->last_ms = now;
	return pwrite_all(fd, entry, sizeof(*entry), slot * sizeof(*entry));
}

int traffic_add(int fd, const char *target, struct traffic more)
{
	_cleanup_free_ struct traffic_table *table = malloc(sizeof(*table));

	int r = table ? lock_take(fd, 0, LOCK_FLAG_WAIT) : -ENOMEM;
	if (r < 0)
		return r;
	r = read_table(fd, table);
	if (r >= 0)
		r = add_to_table(fd, table, target, more);
	lock_release(fd, 0);
	return r;
}

static json_t *json_count(uint64_t number)
{
	return json_integer((json_int_t)(number & INT64_MAX));
}

static json_t *describe(const struct traffic_entry *entry)
{
	return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o}", "target", json_text(entry->target), "count",
			 json_count(entry->total.connections), "sent_bytes",
			 json_count(entry->total.sent), "received_bytes",
			 json_count(entry->total.received), "first_ms", json_count(entry->first_ms),
			 "last_ms", json_count(entry->last_ms));
}

static int read_locked(int sandbox_dir_fd, struct traffic_table *table)
{
	_cleanup_close_ int fd =
		openat(sandbox_dir_fd, SANDBOX_TRAFFIC, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	if (fd < 0)
		return errno == ENOENT ? 0 : negative_errno();

	int r = lock_take(fd, 0, LOCK_FLAG_SHARED | LOCK_FLAG_WAIT);
	return r < 0 ? r : read_table(fd, table);
}

int traffic_read(int sandbox_dir_fd, json_t **ret, struct sbx_error *err)
{
	_cleanup_free_ struct traffic_table *table = calloc(1, sizeof(*table));
	_cleanup_json_ json_t *entries = json_array();

	int r = table && entries ? read_locked(sandbox_dir_fd, table) : -ENOMEM;
	if (r < 0)
		return error_errno(err, r, "cannot read which hosts were reached");
	for (size_t i = 0; i < table->count; i++)
		if (json_array_append_new(entries, describe(&table->entries[i])) < 0)
			return error_oom(err);
	*ret = TAKE_PTR(entries);
	return 0;
}
