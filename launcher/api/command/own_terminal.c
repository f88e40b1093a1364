/*
 * A terminal that the caller holds the master of. The supervisor takes its other end for a person's
 * terminal, and relays it to the one that init makes inside.
 */
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "common/platform.h"
#include "launcher/api/command/command.h"

enum {
	NAME_BYTES = 128,
};

static int set_size(int master, unsigned rows, unsigned columns)
{
	const struct winsize size = { .ws_row = (unsigned short)rows,
				      .ws_col = (unsigned short)columns };

	return ioctl(master, TIOCSWINSZ, &size) < 0 ? negative_errno() : 0;
}

static int copy_fd(int fd, int *ret)
{
	return (*ret = fcntl(fd, F_DUPFD_CLOEXEC, SUPERVISOR_FD_COUNT)) < 0 ? negative_errno() : 0;
}

int own_terminal_open(struct sbx_child *child, const struct sbx_command *command,
		      struct launch *launch, struct sbx_error *err)
{
	int master = child->terminal = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
	_cleanup_close_ int slave = -1;
	char name[NAME_BYTES];

	if (master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0 &&
	    ptsname_r(master, name, sizeof(name)) == 0)
		slave = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);

	int r = slave < 0 ? negative_errno() : set_size(master, command->rows, command->columns);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(launch->streams); i++) {
		launch->modes[i] = STREAM_RELAY;
		r = copy_fd(slave, &launch->streams[i]);
		if (r == 0 && i != SBX_STDERR)
			r = copy_fd(master, &child->pipes[i]);
	}
	launch->has_own_terminal = true;
	return r < 0 ? error_errno(err, r, "cannot make a terminal") : 0;
}

int sbx_child_resize(struct sbx_child *child, unsigned rows, unsigned columns,
		     struct sbx_error *err)
{
	if (child->terminal < 0)
		return error_set(err, -EINVAL, "the command has no terminal");

	int r = set_size(child->terminal, rows, columns);
	if (r < 0)
		return error_errno(err, r, "cannot resize the terminal");
	/* The terminal controls no session, so the kernel tells nobody. */
	if (!child->reaped)
		kill(child->pid, SIGWINCH);
	return 0;
}
