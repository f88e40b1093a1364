/* macOS has no splice(), so every byte is copied. */
#include <sys/ptrace.h>

#include "launcher/helpers/proxy/proxy.h"

int bulk_pipe_open(int ret_fds[2])
{
	(void)ret_fds;
	return -ENOSYS;
}

ssize_t bulk_move(int from, int to, size_t size)
{
	(void)from;
	(void)to;
	(void)size;
	errno = ENOSYS;
	return -1;
}

/* Keeps debuggers away from the secrets. The proxy is not otherwise confined here. */
int proxy_confine(unsigned capabilities, struct sbx_error *err)
{
	(void)capabilities;
	if (ptrace(PT_DENY_ATTACH, 0, NULL, 0) < 0)
		return error_errno(err, negative_errno(), "cannot confine the proxy");
	return 0;
}
