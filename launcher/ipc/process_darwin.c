/* macOS cannot signal through a descriptor. A watch at least tells that the pid has been freed. */
#include <libproc.h>
#include <mach/mach_time.h>
#include <poll.h>
#include <signal.h>
#include <sys/proc.h>

#include "common/error.h"
#include "common/platform.h"
#include "launcher/ipc/process.h"

int process_pin(pid_t pid)
{
	return open_process_watch(pid);
}

int process_signal(int pin, pid_t pid, int signo)
{
	if (poll(&(struct pollfd){ pin, POLLIN, 0 }, 1, 0) != 0)
		return -ESRCH;
	return kill(pid, signo) < 0 ? negative_errno() : 0;
}

void process_sample(pid_t pid, uint64_t *cpu_ns, bool *suspended)
{
	struct proc_taskallinfo info;
	mach_timebase_info_data_t tick;

	if (proc_pidinfo(pid, PROC_PIDTASKALLINFO, 0, &info, sizeof(info)) != (int)sizeof(info) ||
	    mach_timebase_info(&tick) != KERN_SUCCESS)
		return;
	*cpu_ns = (info.ptinfo.pti_total_user + info.ptinfo.pti_total_system) * tick.numer /
		  tick.denom;
	*suspended = info.pbsd.pbi_status == SSTOP;
}
