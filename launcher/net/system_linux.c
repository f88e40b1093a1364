/* splice(), and the proxy's confinement. */
#include "launcher/net/system.h"

#include <sys/prctl.h>

#include "common/platform.h"

int bulk_pipe_open(int ret_fds[2])
{
	int r = open_pipe(ret_fds);

	/* The smaller default works too. */
	if (r >= 0)
		fcntl(ret_fds[0], F_SETPIPE_SZ, BULK_PIPE_SIZE);
	return r;
}

ssize_t bulk_move(int from, int to, size_t size)
{
	return splice(from, NULL, to, NULL, size, SPLICE_F_NONBLOCK);
}

int proxy_confine(struct sbx_error *err)
{
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(err, negative_errno(), "cannot confine the proxy");
	return 0;
}
