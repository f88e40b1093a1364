/* Measuring a command through its /proc. */
#include <ctype.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/supervisor/supervisor.h"

enum {
	LONGEST_REPORT = 64 << 10,
	LARGEST_TREE = 64 << 10,
	/* In /proc/PID/stat, counted from the field after the name. */
	STAT_USER_TIME = 11,
	STAT_TIME_FIELDS = 4,
};

/* Below pid 1 is every other process, and the directory lists those faster than a walk. */
static void list_processes(struct process_tree tree, struct strv *out)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;

	if (tree.root != 1) {
		process_tree_list(tree, out);
		return;
	}
	if (open_listing_at(tree.proc_fd, ".", &listing) < 0)
		return;
	while (listing_next(listing, &entry) > 0)
		if (isdigit((unsigned char)entry->d_name[0]) && !streq(entry->d_name, "1"))
			strv_add(out, entry->d_name);
}

/* NULL if it cannot be read. */
static char *read_report(int proc_fd, const char *process, const char *name)
{
	_cleanup_free_ char *path = text_format("%s/%s", process, name);
	_cleanup_buffer_ struct buffer text = { 0 };

	if (!path || read_file_at(proc_fd, path, LONGEST_REPORT, &text) < 0)
		return NULL;
	return buffer_take(&text);
}

/* @label starts with a line end, which a process cannot get into its reported name. */
static uint64_t number_after(const char *report, const char *label)
{
	const char *line = report ? strstr(report, label) : NULL;

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

uint64_t meter_tasks(struct process_tree tree)
{
	_cleanup_strv_ struct strv processes = { 0 };
	uint64_t count = 0;
	struct stat status;

	list_processes(tree, &processes);
	STRV_FOREACH(process, &processes) {
		_cleanup_free_ char *path = text_format("%s/task", process);

		/* Two links of its own, and one for each thread. */
		if (path && fstatat(tree.proc_fd, path, &status, 0) == 0)
			count += status.st_nlink > 3 ? status.st_nlink - 2 : 1;
	}
	return count;
}

/* The kernel names the function that a thread sleeps in. Which one it is depends on inlining. */
static bool thread_waits_for_fuse(int proc_fd, const char *tasks, const char *thread)
{
	_cleanup_free_ char *path = text_format("%s/%s", tasks, thread);
	_cleanup_free_ char *name = path ? read_report(proc_fd, path, "wchan") : NULL;

	return name && (strstr(name, "request_wait_answer") ||
			(strstr(name, "fuse_") && strstr(name, "request")));
}

bool meter_waits_for_fuse(struct process_tree tree)
{
	_cleanup_strv_ struct strv processes = { 0 };

	list_processes(tree, &processes);
	STRV_FOREACH(process, &processes) {
		_cleanup_free_ char *tasks = text_format("%s/task", process);
		_cleanup_strv_ struct strv threads = { 0 };

		if (tasks)
			list_names_at(tree.proc_fd, tasks, &threads);
		STRV_FOREACH(thread, &threads)
			if (thread_waits_for_fuse(tree.proc_fd, tasks, thread))
				return true;
	}
	return false;
}

static uint64_t ticks_of(int proc_fd, const char *process)
{
	_cleanup_free_ char *report = read_report(proc_fd, process, "stat");
	char *at = report ? strrchr(report, ')') : NULL;
	uint64_t ticks = 0;

	for (int field = 0; at && field <= STAT_USER_TIME; field++)
		at = strchr(at + 1, ' ');
	for (int field = 0; at && field < STAT_TIME_FIELDS; field++)
		ticks += strtoull(at, &at, 10);
	return ticks;
}

uint64_t meter_cpu_ms(struct process_tree tree)
{
	_cleanup_strv_ struct strv processes = { 0 };
	_cleanup_free_ char *root = text_format("%d", (int)tree.root);

	/* Parents first: a child that is reaped meanwhile is then missed, and not counted twice. */
	uint64_t ticks = root ? ticks_of(tree.proc_fd, root) : 0;
	list_processes(tree, &processes);
	STRV_FOREACH(process, &processes)
		ticks += ticks_of(tree.proc_fd, process);
	return ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

struct memory_report {
	const char *file, *private, *shared, *swapped;
};

static const struct memory_report resident = { "status", "\nRssAnon:", "\nRssShmem:", "\nVmSwap:" };
static const struct memory_report proportional = { "smaps_rollup",
						   "\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:" };

/* A process whose first thread has ended reports no memory. Any other thread does. */
static char *read_memory_report(int proc_fd, const char *process, const struct memory_report *kind)
{
	_cleanup_free_ char *report = read_report(proc_fd, process, kind->file);
	_cleanup_strv_ struct strv threads = { 0 };

	if (report && strstr(report, kind->private))
		return TAKE_PTR(report);

	_cleanup_free_ char *tasks = text_format("%s/task", process);
	if (!tasks || list_names_at(proc_fd, tasks, &threads) < 0 || threads.count < 2)
		return NULL;
	return read_report(proc_fd, threads.items[1], kind->file);
}

/*
 * Its second number is the one that it has in the command's namespace. Two processes whose first
 * threads have ended compare as equal, but report no memory here.
 */
static void add_inner_name(int our_proc, const char *process, struct strv *out)
{
	_cleanup_free_ char *report = read_report(our_proc, process, "status");
	const char *line = report ? strstr(report, "\nNSpid:\t") : NULL;
	const char *second = line ? strchr(line + strlen("\nNSpid:\t"), '\t') : NULL;

	if (second && strstr(report, resident.private))
		strv_addf(out, "%ld", strtol(second, NULL, 10));
}

/*
 * Between a vfork() and its exec, a child reports all of its parent's memory as its own. The kernel
 * tells that only of pids as we see them, so the tree is walked in our /proc.
 */
static void list_vfork_children(pid_t init, struct strv *out)
{
	_cleanup_strv_ struct strv tree = { 0 };
	_cleanup_close_ int our_proc = open_directory_at(AT_FDCWD, "/proc");

	strv_addf(&tree, "%d", (int)init);
	for (size_t parent = 0; parent < tree.count && tree.count < LARGEST_TREE; parent++) {
		size_t child = tree.count;

		process_list_children(our_proc, tree.items[parent], &tree);
		for (; child < tree.count; child++)
			if (syscall(SYS_kcmp, strtol(tree.items[parent], NULL, 10),
				    strtol(tree.items[child], NULL, 10), KCMP_VM, 0, 0) == 0)
				add_inner_name(our_proc, tree.items[child], out);
	}
}

/* @file_bytes is of the files that live in memory. */
static uint64_t sum_memory(int proc_fd, const struct strv *processes, const struct strv *except,
			   uint64_t file_bytes, const struct memory_report *kind)
{
	uint64_t private = 0, shared = 0;

	STRV_FOREACH(process, processes) {
		if (strv_contains(except, process))
			continue;

		const struct memory_report *used = kind;
		_cleanup_free_ char *report = read_memory_report(proc_fd, process, used);

		if (!report && used != &resident)
			report = read_memory_report(proc_fd, process, used = &resident);
		private +=
			(number_after(report, used->private) + number_after(report, used->swapped))
			<< 10;
		shared += number_after(report, used->shared) << 10;
	}

	/* What is mapped of those files is in both figures. */
	return private + (shared > file_bytes ? shared : file_bytes);
}

uint64_t meter_memory(struct process_tree tree, pid_t init, uint64_t unlinked_bytes,
		      uint64_t threshold)
{
	_cleanup_strv_ struct strv processes = { 0 }, vfork_children = { 0 };
	uint64_t file_bytes = unlinked_bytes;
	struct statfs shm;

	_cleanup_free_ char *path = text_format("%d/root/dev/shm", (int)tree.root);
	_cleanup_close_ int shm_fd = path ? openat(tree.proc_fd, path, O_LOOKUP | O_CLOEXEC) : -1;
	if (shm_fd >= 0 && fstatfs(shm_fd, &shm) == 0)
		file_bytes += (shm.f_blocks - shm.f_bfree) * (uint64_t)shm.f_bsize;

	list_processes(tree, &processes);
	uint64_t bytes =
		sum_memory(tree.proc_fd, &processes, &vfork_children, file_bytes, &resident);
	if (bytes <= threshold)
		return bytes;

	list_vfork_children(init, &vfork_children);
	return sum_memory(tree.proc_fd, &processes, &vfork_children, file_bytes, &proportional);
}

struct unlinked_count {
	struct unlinked_files files;
	dev_t device;
	struct strv seen;
};

/* A file of an overlay has a device of its own, but once written it lies on the sandbox's disk. */
static bool is_in_overlay(int dir_fd, const char *name)
{
	_cleanup_close_ int fd = openat(dir_fd, name, O_PATH | O_CLOEXEC);
	struct statfs system;

	return fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

static void count_descriptor(struct unlinked_count *count, int dir_fd, const char *name)
{
	_cleanup_free_ char *target = NULL;
	struct stat status;

	if (read_link_at(dir_fd, name, &target) < 0 || !text_ends_with(target, " (deleted)") ||
	    fstatat(dir_fd, name, &status, 0) < 0 || status.st_nlink > 0)
		return;

	_cleanup_free_ char *identity =
		text_format("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	if (!identity || strv_contains(&count->seen, identity))
		return;
	strv_add(&count->seen, identity);

	if (status.st_dev == count->device || is_in_overlay(dir_fd, name))
		count->files.on_disk += (uint64_t)status.st_blocks * 512;
	else if (text_after(target, "/memfd:"))
		count->files.in_memory += (uint64_t)status.st_blocks * 512;
}

struct unlinked_files meter_unlinked_files(struct process_tree tree, dev_t device)
{
	_cleanup_strv_ struct strv processes = { 0 };
	struct unlinked_count count = { .device = device };

	list_processes(tree, &processes);
	STRV_FOREACH(process, &processes) {
		_cleanup_free_ char *path = text_format("%s/fd", process);
		_cleanup_closedir_ DIR *listing = NULL;
		struct dirent *entry;

		if (!path || open_listing_at(tree.proc_fd, path, &listing) < 0)
			continue;
		while (listing_next(listing, &entry) > 0)
			count_descriptor(&count, dirfd(listing), entry->d_name);
	}
	strv_clear(&count.seen);
	return count.files;
}

pid_t meter_pid_of(int fd)
{
	_cleanup_free_ char *name = text_format("%d", fd);
	_cleanup_free_ char *report =
		name ? read_report(AT_FDCWD, "/proc/self/fdinfo", name) : NULL;
	pid_t pid = (pid_t)number_after(report, "\nPid:");

	return pid > 0 ? pid : 0;
}
