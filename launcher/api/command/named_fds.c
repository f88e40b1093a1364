/*
 * The caller's descriptors that a command line names, as a shell does for `<(...)` and `>(...)`.
 * The command gets a pipe under the same number, and the supervisor relays it like a stream.
 */
#include <ctype.h>
#include <limits.h>

#include "common/platform.h"
#include "common/text.h"
#include "launcher/api/command/command.h"

/* bash's spelling, and zsh's. */
static const char *const fd_directories[] = { "/dev/fd/", "/proc/self/fd/" };

/*
 * The number in `/dev/fd/63`, `--file=/dev/fd/63` or `-f/dev/fd/63`, or -1. A script does not
 * count: its author is often not the caller, and could name a descriptor that the caller has only
 * leaked.
 */
static int number_named_by(const char *argument)
{
	if (strpbrk(argument, " \t\n<>;&|`$"))
		return -1;

	for (size_t i = 0; i < ARRAY_SIZE(fd_directories); i++) {
		const char *found = strstr(argument, fd_directories[i]);
		const char *digits = found ? found + strlen(fd_directories[i]) : "";
		char *end;

		long number = isdigit((unsigned char)*digits) ? strtol(digits, &end, 10) : -1;
		if (number > STDERR_FILENO && number < INT_MAX && !*end)
			return (int)number;
	}
	return -1;
}

/* Our own descriptors are all close-on-exec. Only bytes are relayed, so it must hold nothing else.
 */
static bool is_inherited_stream(int fd)
{
	struct stat status;

	return fcntl(fd, F_GETFD) == 0 && fstat(fd, &status) == 0 &&
	       (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode));
}

static int add_named_fd(struct launch *launch, int number, struct sbx_error *err)
{
	for (size_t i = 0; i < MAX_NAMED_FDS; i++) {
		struct named_fd *named = &launch->named_fds[i];

		if (named->number == 0)
			*named = (struct named_fd){ (uint64_t)number, number };
		if (named->fd == number)
			return 0;
	}
	return error_set(err, -E2BIG,
			 "the command names more than %d descriptors as /dev/fd/N; use files for "
			 "the rest",
			 MAX_NAMED_FDS);
}

int named_fds_collect(const struct sbx_command *command, struct launch *launch,
		      struct sbx_error *err)
{
	int r = 0;

	STRV_FOREACH(argument, &command->argv) {
		int number = number_named_by(argument);

		if (r == 0 && number >= 0 && is_inherited_stream(number))
			r = add_named_fd(launch, number, err);
	}
	return r;
}
