/*
 * The caller of sbx_open_write() closes its descriptor without telling us, so the one lock that
 * ends with the write is a lock on the file itself. It is on a random byte, which lets writers
 * overlap. A symlink in SANDBOX_WRITES, named by that byte, holds the file's path; it stays until
 * somebody finds the lock free.
 */
#include "launcher/api/workspace/writes.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/text.h"

enum {
	MAX_WAIT_MS = 5000,
	PAUSE_MS = 5,
};

/* Above the bytes that databases lock. */
#define FIRST_BYTE (1U << 31)

static bool is_open(const struct mounted *mounted, int notes_fd, const char *note)
{
	_cleanup_free_ char *path = NULL, *name = NULL;
	_cleanup_close_ int dir_fd = -1;

	if (read_link_at(notes_fd, note, &path) < 0 ||
	    mounted_walk(mounted, path, 0, &dir_fd, &name, NULL) < 0)
		return false;

	_cleanup_close_ int fd = open_regular(dir_fd, name, O_RDONLY);
	return fd >= 0 && lock_is_held(fd, (unsigned)strtoul(note, NULL, 10)) > 0;
}

/* Drops the notes of the writes that have ended, and returns whether any is left. */
static bool prune(const struct mounted *mounted, int notes_fd)
{
	_cleanup_strv_ struct strv notes = { 0 };
	bool any = false;

	list_names_at(notes_fd, ".", &notes);
	STRV_FOREACH(note, &notes) {
		if (is_open(mounted, notes_fd, note))
			any = true;
		else
			unlinkat(notes_fd, note, 0);
	}
	return any;
}

/* A write that cannot be noted goes on: a verb that then stops the keeper makes it fail. */
void writes_note(const struct sbx_sandbox *sandbox, const struct mounted *mounted, const char *path,
		 int fd)
{
	_cleanup_close_ int notes_fd = ensure_directory_at(sandbox->dir_fd, SANDBOX_WRITES, 0700);
	unsigned byte;

	if (notes_fd < 0 || random_bytes(&byte, sizeof(byte)) < 0)
		return;
	prune(mounted, notes_fd);

	byte |= FIRST_BYTE;
	_cleanup_free_ char *note = text_format("%u", byte);
	if (note && lock_take(fd, byte, 0) == 0 && symlinkat(path, notes_fd, note) < 0)
		lock_release(fd, byte);
}

int writes_await(struct sbx_sandbox *sandbox, int locks, const char *verb, struct sbx_error *err)
{
	_cleanup_(mounted_clear) struct mounted mounted = MOUNTED_INIT;
	_cleanup_close_ int notes_fd = open_directory_at(sandbox->dir_fd, SANDBOX_WRITES);

	/* With no keeper, or none that can serve the workspace, nothing can be written. */
	if (notes_fd < 0 || lock_is_held(locks, SANDBOX_LOCK_WRITER) == 0 ||
	    mounted_open(sandbox, &mounted, NULL) < 0)
		return 0;

	uint64_t deadline = monotonic_ms() + MAX_WAIT_MS;
	for (; prune(&mounted, notes_fd); sleep_ms(PAUSE_MS))
		if (monotonic_ms() > deadline)
			return error_set(err, -EBUSY,
					 "cannot %s while a file is being written in sandbox %s; "
					 "wait for that, or end it with `sbxctl stop %s`",
					 verb, sandbox->spec.id, sandbox->spec.id);
	unlinkat(sandbox->dir_fd, SANDBOX_WRITES, AT_REMOVEDIR);
	return 0;
}
