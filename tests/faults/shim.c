/*
 * A preloaded library that makes one program's Nth allocation, or Nth file operation, fail.
 *
 * SBX_TEST_FAULT_PROGRAM names the program. SBX_TEST_FAULT_FILE names a file that holds a struct
 * control; it is mapped, so a test can arm a program that is already running, or has confined
 * itself. sbx starts its helpers with an empty environment, so posix_spawn() passes ours on.
 */
#pragma GCC visibility push(default)

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <pwd.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum fault {
	FAULT_ALLOCATION = 1,
	FAULT_IO = 2,
};

struct control {
	_Atomic int32_t kind;  /* enum fault, or 0 for none */
	_Atomic int32_t fails; /* which call of that kind, from 1 */
	_Atomic int32_t calls; /* how many there have been */
	/* Set if it hit jansson's parser, NSS, glob() or libgit2, which do not survive them all. */
	_Atomic int32_t fragile;
};

static struct control *control;
static _Atomic int fragile_calls; /* of json_loadb(), getpwuid_r() and glob(), under way */

#define REAL(name)                                                                                 \
	({                                                                                         \
		static void *_Atomic real_;                                                        \
		if (!real_)                                                                        \
			real_ = dlsym(RTLD_NEXT, #name);                                           \
		(__typeof__(&(name)))real_;                                                        \
	})

static bool is_target(const char *name)
{
	const char *target = getenv("SBX_TEST_FAULT_PROGRAM");

	return target && strcmp(name, target) == 0;
}

__attribute__((constructor)) static void map_control(void)
{
	const char *path = getenv("SBX_TEST_FAULT_FILE");

	if (!path || !is_target(program_invocation_short_name))
		return;

	int fd = open(path, O_RDWR | O_CLOEXEC);
	void *mapped = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapped == MAP_FAILED)
		abort();
	close(fd);
	control = mapped;
}

/* For what runs at exit and is no part of the program: see tests/instruments/coverage.c. */
void fault_shim_stop(void);
void fault_shim_stop(void)
{
	control = NULL;
}

static bool strikes(enum fault kind)
{
	if (!control || control->kind != (int32_t)kind || ++control->calls != control->fails)
		return false;
	errno = kind == FAULT_ALLOCATION ? ENOMEM : EIO;
	return true;
}

static bool strikes_allocation(const void *caller)
{
	Dl_info object;

	if (!strikes(FAULT_ALLOCATION))
		return false;
	control->fragile = fragile_calls > 0 ||
			   (dladdr(caller, &object) && strstr(object.dli_fname, "/libgit2."));
	errno = ENOMEM;
	return true;
}

/* Pipes, sockets and /dev/fuse are not the disk. */
static bool strikes_file(int fd)
{
	struct stat64 status;

	return control && REAL(fstat64)(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       strikes(FAULT_IO);
}

/* NOLINTBEGIN: these repeat the C library's declarations, reserved names and all. */

#define WRAP(type, name, parameters, arguments, condition, failure)                                \
	type name parameters;                                                                      \
	type name parameters                                                                       \
	{                                                                                          \
		return (condition) ? (failure) : REAL(name) arguments;                             \
	}

#define ALLOCATION(name, parameters, arguments)                                                    \
	WRAP(void *, name, parameters, arguments, strikes_allocation(__builtin_return_address(0)), \
	     NULL)
#define OPERATION(type, name, parameters, arguments)                                               \
	WRAP(type, name, parameters, arguments, strikes(FAULT_IO), -1)
#define TRANSFER(name, parameters, arguments)                                                      \
	WRAP(ssize_t, name, parameters, arguments, strikes_file(fd), -1)

#define OPEN(name, parameters, ...)                                                                \
	int name parameters                                                                        \
	{                                                                                          \
		va_list rest;                                                                      \
		va_start(rest, flags);                                                             \
		bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;             \
		mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;                                 \
		va_end(rest);                                                                      \
		return strikes(FAULT_IO) ? -1 : REAL(name)(__VA_ARGS__, flags, mode);              \
	}

/* clang-format off */
ALLOCATION(malloc, (size_t size), (size))
ALLOCATION(calloc, (size_t count, size_t size), (count, size))
ALLOCATION(realloc, (void *old, size_t size), (old, size))

OPEN(open64, (const char *path, int flags, ...), path)
OPEN(openat64, (int dir, const char *path, int flags, ...), dir, path)
OPERATION(int, __open64_2, (const char *path, int flags), (path, flags))
OPERATION(int, __openat64_2, (int dir, const char *path, int flags), (dir, path, flags))
OPERATION(int, fstat64, (int fd, struct stat64 *status), (fd, status))
OPERATION(int, fstatat64, (int dir, const char *path, struct stat64 *status, int flags),
	  (dir, path, status, flags))
OPERATION(int, faccessat, (int dir, const char *path, int mode, int flags),
	  (dir, path, mode, flags))
OPERATION(ssize_t, readlinkat, (int dir, const char *path, char *target, size_t size),
	  (dir, path, target, size))
OPERATION(int, mkdir, (const char *path, mode_t mode), (path, mode))
OPERATION(int, mkdirat, (int dir, const char *path, mode_t mode), (dir, path, mode))
OPERATION(int, unlinkat, (int dir, const char *path, int flags), (dir, path, flags))
OPERATION(int, symlinkat, (const char *target, int dir, const char *path), (target, dir, path))
OPERATION(int, linkat, (int dir, const char *path, int to_dir, const char *to, int flags),
	  (dir, path, to_dir, to, flags))
OPERATION(int, renameat, (int dir, const char *path, int to_dir, const char *to),
	  (dir, path, to_dir, to))
OPERATION(int, renameat2, (int dir, const char *path, int to_dir, const char *to, unsigned flags),
	  (dir, path, to_dir, to, flags))
OPERATION(int, fchmod, (int fd, mode_t mode), (fd, mode))
OPERATION(int, ftruncate64, (int fd, off64_t size), (fd, size))
OPERATION(int, fsync, (int fd), (fd))
OPERATION(int, fdatasync, (int fd), (fd))
WRAP(struct dirent64 *, readdir64, (DIR *listing), (listing), strikes(FAULT_IO), NULL)

TRANSFER(read, (int fd, void *data, size_t size), (fd, data, size))
TRANSFER(write, (int fd, const void *data, size_t size), (fd, data, size))
TRANSFER(pread64, (int fd, void *data, size_t size, off64_t at), (fd, data, size, at))
TRANSFER(pwrite64, (int fd, const void *data, size_t size, off64_t at), (fd, data, size, at))
TRANSFER(copy_file_range,
	 (int fd, off64_t *at, int to, off64_t *to_at, size_t size, unsigned flags),
	 (fd, at, to, to_at, size, flags))

json_t *json_loadb(const char *text, size_t size, size_t flags, json_error_t *problem)
{
	fragile_calls++;
	json_t *json = REAL(json_loadb)(text, size, flags, problem);
	fragile_calls--;
	return json;
}

int getpwuid_r(uid_t uid, struct passwd *entry, char *strings, size_t size, struct passwd **ret)
{
	fragile_calls++;
	int number = REAL(getpwuid_r)(uid, entry, strings, size, ret);
	fragile_calls--;
	return number;
}

int glob64(const char *pattern, int flags, int (*on_error)(const char *, int), glob64_t *ret)
{
	fragile_calls++;
	int result = REAL(glob64)(pattern, flags, on_error, ret);
	fragile_calls--;
	return result;
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
	return REAL(posix_spawn)(pid, path, actions, attributes, argv,
				 is_target(basename(path)) ? environ : envp);
}
/* clang-format on */

/* NOLINTEND */
