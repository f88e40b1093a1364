/* Each command's slot in the usage file. */
#include "launcher/state/ledger.h"

#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"

#define USAGE_FILE "usage"

enum {
	LOCK_WHOLE_FILE,
	LOCK_FIRST_SLOT,
};

static int write_entry(const struct ledger *ledger, struct ledger_entry entry)
{
	return pwrite_all(ledger->fd, &entry, sizeof(entry), ledger->slot * sizeof(entry));
}

int ledger_open(int sandbox_dir_fd, struct ledger *out)
{
	out->fd = openat(sandbox_dir_fd, USAGE_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (out->fd < 0)
		return negative_errno();

	int r = lock_take(out->fd, LOCK_WHOLE_FILE, LOCK_FLAG_WAIT);
	for (out->slot = 0; r == 0; out->slot++, r = 0) {
		r = lock_take(out->fd, LOCK_FIRST_SLOT + out->slot, 0);
		if (r != -EBUSY)
			break;
	}
	if (r == 0)
		r = write_entry(out, (struct ledger_entry){ 0 });
	lock_release(out->fd, LOCK_WHOLE_FILE);
	return r;
}

struct ledger_others ledger_begin(const struct ledger *ledger)
{
	struct ledger_others others = { 0 };
	struct ledger_entry entry;

	lock_take(ledger->fd, LOCK_WHOLE_FILE, LOCK_FLAG_WAIT);
	for (unsigned slot = 0;
	     pread_full(ledger->fd, &entry, sizeof(entry), slot * sizeof(entry)) == sizeof(entry);
	     slot++) {
		if (slot == ledger->slot || lock_is_held(ledger->fd, LOCK_FIRST_SLOT + slot) == 0)
			continue;
		others.sum.memory_bytes += entry.memory_bytes;
		others.sum.tasks += entry.tasks;
		if (entry.memory_bytes > others.largest_memory)
			others.largest_memory = entry.memory_bytes;
	}
	return others;
}

void ledger_end(const struct ledger *ledger, struct ledger_entry own)
{
	write_entry(ledger, own);
	lock_release(ledger->fd, LOCK_WHOLE_FILE);
}
