/* Gets gcov's counts out of every process that ends by itself, unnoticed by the tests. */
#undef _FILE_OFFSET_BITS /* libgcov calls open(), where the product calls open64() */

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/instruments/instruments.h"

WRAPS(_exit);
WRAPS(open);
WRAPS(posix_spawn);

void __gcov_dump(void);
void fault_shim_stop(void) __attribute__((weak));

/* The build directory, for init, whose root does not hold it. */
enum {
	OUTPUT_FD = 100,
};

static bool is_init(void)
{
	return strcmp(program_invocation_short_name, "sbx-init") == 0 || getpid() == 1;
}

int __wrap_posix_spawn(pid_t *ret_pid, const char *path, const posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
	if (actions && strcmp(basename(path), "bwrap") == 0)
		posix_spawn_file_actions_addopen((posix_spawn_file_actions_t *)actions, OUTPUT_FD,
						 INSTRUMENT_OUTPUT, O_PATH, 0);
	return __real_posix_spawn(ret_pid, path, actions, attributes, argv, envp);
}

/* In a container there is no way out, and libgcov would say so on the command's stderr. */
int __wrap_open(const char *path, int flags, ...)
{
	static const char output[] = INSTRUMENT_OUTPUT "/";
	va_list rest;

	va_start(rest, flags);
	mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
	va_end(rest);

	int fd = __real_open(path, flags, mode);
	if (fd >= 0 || strncmp(path, output, strlen(output)) != 0)
		return fd;
	fd = openat(OUTPUT_FD, path + strlen(output), flags, mode);
	return fd >= 0 ? fd : __real_open("/dev/null", O_RDWR);
}

static bool is_traced(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	bool traced = false;
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		traced |= strncmp(line, "TracerPid:\t", 11) == 0 && line[11] != '0';
	if (status)
		fclose(status);
	return traced;
}

void __wrap__exit(int status)
{
	__gcov_dump();
	__real__exit(status);
}

/* The faults that a test injects, by the shim or by strace, are not for gcov's own calls. */
static void escape_faults(int status, void *unused)
{
	(void)unused;
	if (fault_shim_stop)
		fault_shim_stop();
	if (!is_traced())
		return;

	fflush(NULL);
	pid_t child = _Fork();
	if (child == 0)
		__wrap__exit(EXIT_SUCCESS);
	waitpid(child, NULL, 0);
	__real__exit(status);
}

__attribute__((constructor)) static void prepare(void)
{
	if (is_init())
		fcntl(OUTPUT_FD, F_SETFD, FD_CLOEXEC);
	else
		on_exit(escape_faults, NULL);
}
