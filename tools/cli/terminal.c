/* What is on the other end of a descriptor. */
#include "tools/cli/terminal.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"

bool terminal_takes_escapes(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && streq(term, "dumb"));
}

bool terminal_takes_colour(int fd)
{
	const char *no_color = getenv("NO_COLOR");

	return terminal_takes_escapes(fd) && !(no_color && *no_color);
}

bool terminal_is_foreground(int fd)
{
	if (!isatty(fd))
		return false;

	/* There is no job control on a terminal that is not the controlling one. */
	pid_t group = tcgetpgrp(fd);
	return group < 0 || group == getpgrp();
}
