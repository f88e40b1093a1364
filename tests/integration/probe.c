/* Makes the one system call that its argument names, and prints "ok" or the errno's name. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define HIGH_BITS (1ull << 32)

/* With arguments that the kernel would reject, or that change nothing outside this process. */
static const struct {
	const char *name;
	long number;
	unsigned long long arguments[3];
} plain_calls[] = {
	{ "mount", SYS_mount, { 0 } },
	{ "open_tree", SYS_open_tree, { 0 } },
	{ "unshare", SYS_unshare, { CLONE_NEWUSER } },
	{ "clone_namespace", SYS_clone, { CLONE_NEWUSER | CLONE_FS } },
	{ "clone3", SYS_clone3, { 0 } },
	{ "keyctl", SYS_keyctl, { 0 } },
	{ "bpf", SYS_bpf, { 0 } },
	{ "perf", SYS_perf_event_open, { 0 } },
	{ "userfaultfd", SYS_userfaultfd, { 1 } },
	{ "io_uring", SYS_io_uring_setup, { 0 } },
	{ "file_handle", SYS_name_to_handle_at, { 0 } },
	{ "tiocsti", SYS_ioctl, { 99, TIOCSTI } },
	{ "tiocsti_high_bits", SYS_ioctl, { 99, HIGH_BITS | TIOCSTI } },
	{ "vsock", SYS_socket, { AF_VSOCK, SOCK_STREAM } },
	{ "vsock_high_bits", SYS_socket, { HIGH_BITS | AF_VSOCK, SOCK_STREAM } },
	{ "netlink_audit", SYS_socket, { AF_NETLINK, SOCK_RAW, NETLINK_AUDIT } },
	{ "netlink_route", SYS_socket, { AF_NETLINK, SOCK_RAW, NETLINK_ROUTE } },
};

static long unshare_32(void)
{
	long result = -ENOSYS;

#ifdef __x86_64__
	__asm__ volatile("int $0x80" : "=a"(result) : "a"(310), "b"(CLONE_NEWUSER) : "memory");
#endif
	errno = -(int)result;
	return (int)result;
}

static long trace_child(void)
{
	pid_t child = fork();
	if (child == 0)
		_exit(pause());

	long result = ptrace(PTRACE_SEIZE, child, NULL, NULL);
	int saved = errno;
	kill(child, SIGKILL);
	errno = saved;
	return result;
}

static long connect_unix(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", name);
	size_t size = offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path);
	if (name[0] == '@')
		address.sun_path[0] = '\0';
	return connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address,
		       (socklen_t)size);
}

static long connect_tcp(const char *port)
{
	const struct sockaddr_in address = { .sin_family = AF_INET,
					     .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
					     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	return connect(socket(AF_INET, SOCK_STREAM, 0), (const struct sockaddr *)&address,
		       sizeof(address));
}

/* Trades the names "a" and "b" in the current directory until it is killed. */
static long swap(void)
{
	for (bool told = false; renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE) == 0;
	     told = true)
		if (!told && write(STDOUT_FILENO, "\n", 1) < 0)
			break;
	return -1;
}

static long call(const char *name, const char *argument)
{
	int pair[2];

	for (size_t i = 0; i < sizeof(plain_calls) / sizeof(*plain_calls); i++)
		if (strcmp(name, plain_calls[i].name) == 0)
			return syscall(plain_calls[i].number, plain_calls[i].arguments[0],
				       plain_calls[i].arguments[1], plain_calls[i].arguments[2], 0L,
				       0L);

	if (strcmp(name, "unshare_32") == 0)
		return unshare_32();
	if (strcmp(name, "socketpair") == 0)
		return socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	if (strcmp(name, "trace_child") == 0)
		return trace_child();
	if (strcmp(name, "swap") == 0)
		return swap();
	if (argument && strcmp(name, "connect_unix") == 0)
		return connect_unix(argument);
	if (argument && strcmp(name, "connect_tcp") == 0)
		return connect_tcp(argument);
	abort();
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	if (strcmp(argv[1], "landlock_abi") == 0)
		printf("%ld\n", syscall(SYS_landlock_create_ruleset, NULL, 0L, 1L));
	else
		puts(call(argv[1], argv[2]) < 0 ? strerrorname_np(errno) : "ok");
	return 0;
}
