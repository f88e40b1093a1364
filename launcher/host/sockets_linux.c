/*
 * The kernel lists the sockets of our network namespace by the names that they were bound with.
 * Anyone can put any text there, so a name counts only if it leads to a socket.
 */
#include "launcher/host/sockets.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"

/* The last field of a line, if that is an absolute path. */
static const char *path_in(const char *line)
{
	const char *start = strpbrk(line, "/@");

	return start && start > line && start[-1] == ' ' && *start == '/' ? start : NULL;
}

static void add_socket(struct strv *out, const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
		return;

	char *resolved = realpath(path, NULL);
	if (resolved || errno == ENOMEM)
		strv_add_owned(out, resolved);
}

void sockets_collect(bool with_run, struct strv *out)
{
	_cleanup_buffer_ struct buffer table = { 0 };
	_cleanup_strv_ struct strv paths = { 0 };

	int r = read_file_at(AT_FDCWD, "/proc/self/net/unix", SIZE_MAX, &table);
	for (char *rest = r < 0 ? NULL : table.data; rest;) {
		const char *path = path_in(strsep(&rest, "\n"));

		if (path && !path_below(path, "/proc") && (with_run || !path_below(path, "/run")))
			strv_add(&paths, path);
	}

	/* Each connection repeats its listener's name. */
	strv_sort_unique(&paths);
	STRV_FOREACH(path, &paths)
		add_socket(out, path);
	out->failed |= r == -ENOMEM || paths.failed;
}
