/* Finding a delegated cgroup v2, and putting a command in it. */
#include "launcher/host/cgroup.h"

#include <inttypes.h>
#include <sys/xattr.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* The file's text after a newline, so that a search for "\nKEY" finds the first line too. */
static char *read_lines(const char *directory, const char *name)
{
	_cleanup_free_ char *path = path_join(directory, name);
	_cleanup_buffer_ struct buffer text = { 0 };

	buffer_append_string(&text, "\n");
	if (!path || read_file_at(AT_FDCWD, path, 64 << 10, &text) < 0)
		return NULL;
	return buffer_take(&text);
}

/* Root can write to any cgroup, but has been given only those that their manager has marked. */
static bool is_delegated(const char *directory)
{
	_cleanup_free_ char *controllers = read_lines(directory, "cgroup.subtree_control");
	char mark = 0;

	if (!controllers || !strstr(controllers, "memory") || !strstr(controllers, "pids") ||
	    access(directory, W_OK) < 0)
		return false;
	return geteuid() != 0 ||
	       (getxattr(directory, "user.delegate", &mark, 1) == 1 && mark == '1');
}

char *cgroup_find_delegated(void)
{
	_cleanup_free_ char *memberships = read_lines("/proc/self", "cgroup");
	const char *own = memberships ? strstr(memberships, "\n0::/") : NULL;

	if (!own)
		return NULL;

	own += strlen("\n0::");
	char *directory = text_format(CGROUP_ROOT "%.*s", (int)strcspn(own, "\n"), own);
	while (directory && path_below(directory, CGROUP_ROOT)) {
		if (!strstr(directory, "/..") && is_delegated(directory))
			return directory;
		*strrchr(directory, '/') = '\0';
	}
	free(directory);
	return NULL;
}

static int set(int dir_fd, const char *name, uint64_t value)
{
	_cleanup_free_ char *text = text_format("%" PRIu64, value);
	_cleanup_close_ int fd = openat(dir_fd, name, O_WRONLY | O_CLOEXEC);

	return !text ? -ENOMEM : fd < 0 ? negative_errno() : write_all(fd, text, strlen(text));
}

char *cgroup_enter(const char *id, uint64_t memory_bytes, uint64_t pids, pid_t pid)
{
	_cleanup_free_ char *parent = cgroup_find_delegated();
	_cleanup_free_ char *directory = parent ? text_format("%s/sbx-%s", parent, id) : NULL;
	if (!directory)
		return NULL;

	_cleanup_close_ int fd = ensure_directory_at(AT_FDCWD, directory, 0755);
	int r = fd;
	if (r >= 0 && memory_bytes) {
		r = set(fd, "memory.max", memory_bytes);
		/* Missing where the kernel has no swap. */
		set(fd, "memory.swap.max", 0);
	}
	/* One more, for init. */
	if (r >= 0 && pids)
		r = set(fd, "pids.max", pids + 1);
	if (r >= 0)
		r = set(fd, "cgroup.procs", (uint64_t)pid);

	if (r < 0) {
		rmdir(directory);
		return NULL;
	}
	return TAKE_PTR(directory);
}

static uint64_t count(const char *directory, const char *name, const char *label)
{
	_cleanup_free_ char *events = read_lines(directory, name);
	const char *line = events ? strstr(events, label) : NULL;

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

struct cgroup_events cgroup_events(const char *directory)
{
	return (struct cgroup_events){
		.memory_kills = count(directory, "memory.events", "\noom_kill "),
		.refused_forks = count(directory, "pids.events", "\nmax "),
	};
}
