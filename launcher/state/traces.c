#include "launcher/state/traces.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/state/ids.h"

enum {
	KEPT_COUNT = 64,
};

static char *name_of(const struct policy *policy)
{
	_cleanup_json_ json_t *json = policy_to_json(policy);
	_cleanup_free_ char *text = NULL;

	if (json_to_text(json, &text, NULL) < 0)
		return NULL;
	return text_format("%016" PRIx64, hash_bytes(text, strlen(text)));
}

int traces_open(const struct sandbox_spec *spec)
{
	if (spec->policy->base_kind == BASE_EMPTY)
		return -ENOENT;

	_cleanup_free_ char *name = name_of(spec->policy);
	if (!name)
		return -ENOMEM;

	_cleanup_close_ int state_fd = open_directory_at(AT_FDCWD, spec->state_dir);
	_cleanup_close_ int traces_fd =
		state_fd < 0 ? state_fd : ensure_directory_at(state_fd, STATE_TRACES, 0700);
	if (traces_fd < 0)
		return traces_fd;

	int fd =
		openat(traces_fd, name, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return negative_errno();
	futimens(fd, NULL);
	return fd;
}

struct trace_file {
	const char *name;
	struct timespec last_use;
};

static int compare_latest_first(const void *a, const void *b)
{
	const struct trace_file *left = a, *right = b;

	return time_compare(right->last_use, left->last_use);
}

void traces_trim(int state_fd)
{
	_cleanup_close_ int fd = open_directory_at(state_fd, STATE_TRACES);
	_cleanup_strv_ struct strv names = { 0 };
	struct stat status;

	if (fd < 0 || list_names_at(fd, ".", &names) < 0 || names.count <= KEPT_COUNT)
		return;

	_cleanup_free_ struct trace_file *files = calloc(names.count, sizeof(*files));
	if (!files)
		return;
	for (size_t i = 0; i < names.count; i++) {
		files[i].name = names.items[i];
		if (fstatat(fd, files[i].name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			files[i].last_use = status.st_mtim;
	}

	qsort(files, names.count, sizeof(*files), compare_latest_first);
	for (size_t i = KEPT_COUNT; i < names.count; i++)
		unlinkat(fd, files[i].name, 0);
}
