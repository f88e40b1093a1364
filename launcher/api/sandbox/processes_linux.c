/* A sandbox's processes are those that descend from one of its inits. */
#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/api/sandbox/processes.h"

enum {
	LONGEST_ARGV = 4096,
	DEEPEST_TREE = 4096,
};

static int read_start(long pid, const char *name, char *data, size_t size)
{
	_cleanup_free_ char *path = text_format("/proc/%ld/%s", pid, name);
	_cleanup_close_ int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	ssize_t n = fd < 0 ? 0 : read_full(fd, data, size - 1);

	data[n < 0 ? 0 : n] = '\0';
	return n < 0 ? 0 : (int)n;
}

static long parent_of(long pid)
{
	char report[256];

	read_start(pid, "stat", report, sizeof(report));
	const char *name_end = strrchr(report, ')');
	return name_end && strlen(name_end) > 4 ? strtol(name_end + 4, NULL, 10) : 0;
}

static bool descends_from_init(int locks, long pid)
{
	for (int depth = 0; depth < DEEPEST_TREE && (pid = parent_of(pid)) > 1; depth++)
		if (lock_is_held(locks, SANDBOX_LOCK_FIRST_INIT + (unsigned)pid) > 0)
			return true;
	return false;
}

static json_t *describe_process(long pid)
{
	_cleanup_strv_ struct strv argv = { 0 };
	char words[LONGEST_ARGV];

	int size = read_start(pid, "cmdline", words, sizeof(words));
	for (const char *word = words; word < words + size; word += strlen(word) + 1)
		strv_add(&argv, word);
	return json_pack("{s:I,s:o}", "pid", (json_int_t)pid, "argv", json_text_list(&argv));
}

json_t *processes_describe(const struct sbx_sandbox *sandbox)
{
	_cleanup_close_ int locks = sandbox_open_locks(sandbox, NULL);
	_cleanup_json_ json_t *processes = json_array();
	_cleanup_strv_ struct strv names = { 0 };

	if (locks >= 0 && lock_is_held(locks, SANDBOX_LOCK_COMMAND) > 0 &&
	    list_names_at(AT_FDCWD, "/proc", &names) == -ENOMEM)
		return NULL;

	STRV_FOREACH(name, &names) {
		long pid = strtol(name, NULL, 10);

		if (pid > 1 && descends_from_init(locks, pid) &&
		    json_array_append_new(processes, describe_process(pid)) < 0)
			return NULL;
	}
	return TAKE_PTR(processes);
}
