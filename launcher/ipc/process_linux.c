/* Signalling by pidfd, and reading a process's state from /proc. */
#include <string.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/ipc/process.h"

int process_pin(pid_t pid)
{
	return open_process_watch(pid);
}

int process_signal(int pin, pid_t pid, int signo)
{
	(void)pid;
	return syscall(SYS_pidfd_send_signal, pin, signo, NULL, 0) < 0 ? negative_errno() : 0;
}

void process_sample(pid_t pid, uint64_t *cpu_ns, bool *suspended)
{
	_cleanup_free_ char *path = text_format("/proc/%d/stat", pid);
	_cleanup_close_ int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	char report[128] = { 0 };
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
		*cpu_ns = (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;

	const char *name_end = fd >= 0 && read_full(fd, report, sizeof(report) - 1) > 0
				       ? strrchr(report, ')')
				       : NULL;
	if (name_end)
		*suspended = text_after(name_end, ") T") != NULL;
}
