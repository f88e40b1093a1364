/* Each command's slot in the usage file. */
#include "launcher/state/usage_file.h"

#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"

#define USAGE_FILE "usage"

enum {
	LOCK_WHOLE_FILE,
	LOCK_FIRST_SLOT,
};

static int write_entry(const struct usage_file *usage_file, struct command_usage entry)
{
	entry.cgroup = usage_file->cgroup;
	return pwrite_all(usage_file->fd, &entry, sizeof(entry), usage_file->slot * sizeof(entry));
}

int usage_file_open(int sandbox_dir_fd, uint64_t cgroup, struct usage_file *out)
{
	out->cgroup = cgroup;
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
		r = write_entry(out, (struct command_usage){ 0 });
	lock_release(out->fd, LOCK_WHOLE_FILE);
	return r;
}

struct others_usage usage_file_lock(const struct usage_file *usage_file)
{
	struct others_usage others = { 0 };
	struct command_usage entry;

	lock_take(usage_file->fd, LOCK_WHOLE_FILE, LOCK_FLAG_WAIT);
	for (unsigned slot = 0; pread_full(usage_file->fd, &entry, sizeof(entry),
					   slot * sizeof(entry)) == sizeof(entry);
	     slot++) {
		if (slot == usage_file->slot ||
		    lock_is_held(usage_file->fd, LOCK_FIRST_SLOT + slot) == 0)
			continue;
		others.sum.memory_bytes += entry.memory_bytes;
		others.sum.tasks += entry.tasks;
		if (entry.memory_bytes > others.largest_memory)
			others.largest_memory = entry.memory_bytes;
		if (entry.cgroup == usage_file->cgroup) {
			others.commands_here++;
		} else {
			others.commands_elsewhere++;
			others.tasks_elsewhere += entry.tasks;
		}
	}
	return others;
}

void usage_file_unlock(const struct usage_file *usage_file, struct command_usage own)
{
	write_entry(usage_file, own);
	lock_release(usage_file->fd, LOCK_WHOLE_FILE);
}
