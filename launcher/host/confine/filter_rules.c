/*
 * The seccomp rules. This is a program that the build runs: it prints the compiled filters as C, so
 * that a launch neither loads libseccomp nor waits for it.
 */
#include <errno.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "launcher/host/confine/filter.h"

#define REFUSE SCMP_ACT_ERRNO(EPERM)
#define ABSENT SCMP_ACT_ERRNO(ENOSYS)

/* The kernel reads an int argument from the low half alone, so the high half must not matter. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, 0xffffffffu, (value))
#define BITS_ARE(index, mask, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, (mask), (value))

#define CLONE_NEW_TIME 0x80

static const char never[] =
	"add_key keyctl request_key bpf perf_event_open userfaultfd kexec_load kexec_file_load "
	"init_module finit_module delete_module open_by_handle_at name_to_handle_at acct swapon "
	"swapoff reboot syslog quotactl quotactl_fd iopl ioperm uselib lookup_dcookie vhangup "
	"fanotify_init";

/* Programs fall back from these. The filter cannot read clone3's flags, which are in memory. */
static const char pretended_absent[] = "clone3 io_uring_setup io_uring_enter io_uring_register";

static const char nesting[] =
	"mount umount umount2 pivot_root open_tree move_mount fsopen fsconfig fsmount fspick "
	"mount_setattr setns";

/* What any confined helper takes: threads, memory, reading files, and using its descriptors. */
static const char helper_allowed[] =
	"read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek _llseek "
	"splice open openat close dup dup2 dup3 fcntl fcntl64 flock pipe pipe2 "
	"stat lstat fstat fstat64 newfstatat fstatat64 statx "
	"access faccessat faccessat2 readlink readlinkat getdents getdents64 getcwd eventfd2 "
	"poll ppoll ppoll_time64 epoll_create1 epoll_ctl epoll_wait epoll_pwait "
	"accept4 recvmsg recvfrom shutdown "
	"brk mmap mmap2 munmap mremap mprotect madvise msync mincore membarrier "
	"futex futex_time64 set_robust_list rseq exit exit_group restart_syscall "
	"rt_sigaction rt_sigprocmask rt_sigreturn sigreturn sigaltstack tgkill "
	"sched_yield sched_getaffinity sched_setaffinity getcpu "
	"nanosleep clock_nanosleep clock_nanosleep_time64 clock_gettime clock_gettime64 "
	"gettimeofday time getpid gettid getuid getuid32 geteuid geteuid32 getgid getgid32 "
	"getegid getegid32 getrandom getrusage prlimit64 sysinfo uname";

/* The emulator of a session's screen has one socket, and opens nothing. */
static const char screen_allowed[] =
	"read brk mmap mmap2 munmap mremap madvise getrandom exit_group restart_syscall";

static const char keeper_allowed[] =
	"vmsplice sendfile sendfile64 copy_file_range readahead fadvise64 fadvise64_64 "
	"openat2 close_range memfd_create statfs statfs64 fstatfs fstatfs64 "
	"mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat "
	"ftruncate ftruncate64 fallocate fsync fdatasync sync_file_range syncfs fchmod "
	"utimensat utimensat_time64 inotify_init1 inotify_add_watch inotify_rm_watch flistxattr "
	"fgetxattr";

static const char mounter_allowed[] =
	"openat2 fstatfs fstatfs64 mkdirat mknodat symlinkat linkat unlinkat renameat renameat2 "
	"chmod fchmod fchmodat fchown fchown32 fchownat utimensat utimensat_time64 ftruncate "
	"ftruncate64 fallocate fsync flistxattr fgetxattr fsetxattr fremovexattr";

/* No Unix socket among them: one would reach the user's session bus, or a container engine. */
static const char proxy_allowed[] =
	"connect bind listen getsockname getpeername getsockopt setsockopt send recv sendto "
	"sendmsg sendmmsg";

static void check(int result, const char *what)
{
	if (result >= 0)
		return;
	fprintf(stderr, "cannot compile the seccomp filters: %s: %s\n", what, strerror(-result));
	exit(EXIT_FAILURE);
}

static void add_rule(scmp_filter_ctx filter, uint32_t action, const char *name, unsigned count,
		     const struct scmp_arg_cmp *conditions)
{
	int number = seccomp_syscall_resolve_name(name);

	check(number == __NR_SCMP_ERROR ? -ENOENT : 0, name);
	check(seccomp_rule_add_array(filter, action, number, count, conditions), name);
}

static void add_when(scmp_filter_ctx filter, uint32_t action, const char *name,
		     struct scmp_arg_cmp condition)
{
	add_rule(filter, action, name, 1, &condition);
}

static void add_each(scmp_filter_ctx filter, uint32_t action, const char *names)
{
	_cleanup_free_ char *copy = strdup(names);
	char *rest = copy;

	check(copy ? 0 : -ENOMEM, "memory");
	while (rest)
		add_rule(filter, action, strsep(&rest, " "), 0, NULL);
}

/* i386's socketcall() has the family in memory, so libseccomp refuses every socket by that way. */
static void refuse_socket_families(scmp_filter_ctx filter, const char *call)
{
	const uint32_t action = SCMP_ACT_ERRNO(EAFNOSUPPORT);

	for (unsigned family = 0; family < AF_NETLINK; family++)
		if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
			add_when(filter, action, call, SCMP_A0(SCMP_CMP_EQ, family));

	/* This takes every value with a bit in the high half, too. */
	add_when(filter, action, call, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
	add_rule(filter, action, call, 2,
		 (struct scmp_arg_cmp[]){ SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
					  SCMP_A2(SCMP_CMP_NE, NETLINK_ROUTE) });
}

/* A new namespace goes to the supervisor, which refuses it and can then say why. */
static void refuse_nesting(scmp_filter_ctx filter)
{
	add_each(filter, REFUSE, nesting);
	add_when(filter, REFUSE, "unshare", BITS_ARE(0, CLONE_NEW_TIME, CLONE_NEW_TIME));

	for (uint64_t flag = 1; flag <= NAMESPACE_FLAGS; flag <<= 1) {
		if (!(flag & NAMESPACE_FLAGS))
			continue;
		add_when(filter, SCMP_ACT_NOTIFY, "unshare", BITS_ARE(0, flag, flag));
		add_when(filter, SCMP_ACT_NOTIFY, "clone",
			 BITS_ARE(CLONE_FLAGS_ARGUMENT, flag, flag));
	}
}

static void add_command_rules(scmp_filter_ctx filter, unsigned traits)
{
	add_each(filter, REFUSE, never);
	add_each(filter, ABSENT, pretended_absent);
	add_when(filter, REFUSE, "ioctl", INT_IS(1, TIOCSTI));
	add_when(filter, REFUSE, "ioctl", INT_IS(1, TIOCLINUX));
	refuse_socket_families(filter, "socket");
	refuse_socket_families(filter, "socketpair");

	if (traits & FILTER_NOTIFY_FORKS) {
		add_each(filter, SCMP_ACT_NOTIFY, "clone fork vfork");
		add_when(filter, SCMP_ACT_NOTIFY, "rt_sigaction", INT_IS(0, SIGCHLD));
	}
	if (!(traits & FILTER_ALLOW_NESTING))
		refuse_nesting(filter);
	if (traits & FILTER_NO_FALLOCATE)
		add_each(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), "fallocate");
}

/* The 32-bit entry points get the same rules. A call through any other ends the process. */
static void add_compatible_architectures(scmp_filter_ctx filter)
{
	if (seccomp_arch_native() == SCMP_ARCH_X86_64) {
		check(seccomp_arch_add(filter, SCMP_ARCH_X86), "x86");
		check(seccomp_arch_add(filter, SCMP_ARCH_X32), "x32");
	} else if (seccomp_arch_native() == SCMP_ARCH_AARCH64) {
		check(seccomp_arch_add(filter, SCMP_ARCH_ARM), "arm");
	}
}

/*
 * The keeper makes TCP sockets for others, and must not use one itself. A datagram, SCTP or TCP's
 * fast open would each reach a peer without connect(). Its one datagram socket, the
 * resolver's, is opened earlier and is in the sandbox's network.
 */
static void add_keeper_rules(scmp_filter_ctx filter)
{
	static const unsigned families[] = { AF_INET, AF_INET6 };
	const unsigned clone_file_ioctl = _IOW(0x94, 9, int);

	add_each(filter, SCMP_ACT_ALLOW, keeper_allowed);
	add_when(filter, SCMP_ACT_ALLOW, "mknodat", BITS_ARE(2, S_IFMT, S_IFREG));
	add_when(filter, SCMP_ACT_ALLOW, "ioctl", INT_IS(1, clone_file_ioctl));
	add_when(filter, SCMP_ACT_ALLOW, "sendto", BITS_ARE(3, MSG_FASTOPEN, 0));
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		add_rule(filter, SCMP_ACT_ALLOW, "socket", 3,
			 (struct scmp_arg_cmp[]){ INT_IS(0, families[i]),
						  INT_IS(1, SOCK_STREAM | SOCK_CLOEXEC),
						  INT_IS(2, 0) });
}

static void add_proxy_rules(scmp_filter_ctx filter)
{
	add_each(filter, SCMP_ACT_ALLOW, proxy_allowed);
	add_when(filter, SCMP_ACT_ALLOW, "socket", INT_IS(0, AF_INET));
	add_when(filter, SCMP_ACT_ALLOW, "socket", INT_IS(0, AF_INET6));
}

static void add_helper_rules(scmp_filter_ctx filter, unsigned id)
{
	add_each(filter, SCMP_ACT_ALLOW, helper_allowed);
	add_when(filter, SCMP_ACT_ALLOW, "clone",
		 BITS_ARE(CLONE_FLAGS_ARGUMENT, CLONE_THREAD | NAMESPACE_FLAGS, CLONE_THREAD));
	add_when(filter, SCMP_ACT_ALLOW, "ioctl", INT_IS(1, FIONREAD));
	if (id == FILTER_KEEPER)
		add_keeper_rules(filter);
	else if (id == FILTER_MOUNTER)
		add_each(filter, SCMP_ACT_ALLOW, mounter_allowed);
	else
		add_proxy_rules(filter);
}

static scmp_filter_ctx build(unsigned id)
{
	bool is_helper = id >= FILTER_KEEPER;
	scmp_filter_ctx filter = seccomp_init(is_helper ? ABSENT : SCMP_ACT_ALLOW);

	check(filter ? 0 : -ENOMEM, "a new filter");
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "bad arch");
	/* As a search tree: loading runs the filter once for every system call number. */
	check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "optimize");

	if (id == FILTER_SCREEN) {
		add_each(filter, SCMP_ACT_ALLOW, screen_allowed);
	} else if (is_helper) {
		add_helper_rules(filter, id);
	} else {
		add_compatible_architectures(filter);
		add_command_rules(filter, id);
	}
	if (is_helper && id != FILTER_PROXY)
		add_when(filter, SCMP_ACT_ALLOW, "sendmsg", BITS_ARE(2, MSG_FASTOPEN, 0));
	return filter;
}

static void print_program(unsigned id)
{
	scmp_filter_ctx filter = build(id);
	struct sock_filter step;

	FILE *compiled = tmpfile();
	check(compiled ? seccomp_export_bpf(filter, fileno(compiled)) : -errno, "export");
	rewind(compiled);

	printf("static const struct sock_filter program_%u[] = {\n", id);
	while (fread(&step, sizeof(step), 1, compiled) == 1)
		printf("\t{ %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
	printf("};\n");

	fclose(compiled);
	seccomp_release(filter);
}

static void print_notified_calls(void)
{
	static const uint32_t architectures[] = { SCMP_ARCH_NATIVE, SCMP_ARCH_X86, SCMP_ARCH_X32,
						  SCMP_ARCH_ARM };
	static const struct {
		const char *name;
		enum notified_call call;
	} calls[] = {
		{ "clone", NOTIFIED_CLONE },
		{ "fork", NOTIFIED_FORK },
		{ "vfork", NOTIFIED_FORK },
		{ "unshare", NOTIFIED_UNSHARE },
		{ "rt_sigaction", NOTIFIED_SIGACTION },
	};

	printf("const struct notified_syscall filter_notified_syscalls[] = {\n");
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		for (size_t j = 0; j < ARRAY_SIZE(calls); j++) {
			uint32_t arch = architectures[i] ?: seccomp_arch_native();
			int number = seccomp_syscall_resolve_name_arch(arch, calls[j].name);

			/* The kernel reports x32 as x86-64, with a bit in the number. */
			if (number >= 0)
				printf("\t{ %#x, %d, %d },\n",
				       arch == SCMP_ARCH_X32 ? SCMP_ARCH_X86_64 : arch, number,
				       calls[j].call);
		}
	printf("\t{ 0 },\n};\n");
}

int main(void)
{
	/* The build machine's kernel says nothing of where the filters will run. */
	check(seccomp_api_set(5), "notification support");

	printf("#include \"launcher/host/confine/filter.h\"\n");
	for (unsigned id = 0; id < FILTER_COUNT; id++)
		print_program(id);

	printf("const struct sock_fprog filter_programs[] = {\n");
	for (unsigned id = 0; id < FILTER_COUNT; id++)
		printf("\t{ sizeof(program_%u) / sizeof(*program_%u), (void *)program_%u },\n", id,
		       id, id);
	printf("};\n");
	print_notified_calls();
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
