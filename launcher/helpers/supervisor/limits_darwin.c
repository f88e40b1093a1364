/*
 * macOS has no pid namespace, cgroup or seccomp. The supervisor refuses the limits that need them,
 * so it never has a /proc or a listener to pass here.
 */
#include "launcher/helpers/supervisor/gate.h"
#include "launcher/helpers/supervisor/meter.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

void gate_answer(int listener, const struct gate_judge *judge)
{
}

uint64_t meter_tasks(int proc_fd)
{
	return 0;
}

uint64_t meter_cpu_ms(int proc_fd)
{
	return 0;
}

uint64_t meter_memory(int proc_fd, pid_t init, uint64_t nameless_bytes, uint64_t threshold)
{
	return 0;
}

struct nameless_files meter_nameless_files(int proc_fd, dev_t device)
{
	return (struct nameless_files){ 0 };
}

pid_t meter_pid_of(int fd)
{
	return 0;
}

// NOLINTEND(misc-unused-parameters)
