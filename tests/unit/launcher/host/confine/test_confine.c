/*
 * What the kernel's own refusals would hide from a test inside: without capabilities most of these
 * calls fail anyway. So the compiled filters are run here, for each entry point.
 */
#include <linux/net.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/platform.h"
#include "launcher/helpers/keeper/keeper.h"
#include "launcher/host/confine/filter.h"
#include "launcher/host/confine/landlock.h"
#include "tests/unit/testing.h"

enum {
	I386_SOCKET = 359,
};

static const uint32_t entry_points[] = {
	SCMP_ARCH_NATIVE,
#if defined(__x86_64__)
	SCMP_ARCH_X86,
	SCMP_ARCH_X32,
#elif defined(__aarch64__)
	SCMP_ARCH_ARM,
#endif
};

static uint32_t run_filter(const struct sock_fprog *program, const struct seccomp_data *data)
{
	uint32_t value = 0;

	for (const struct sock_filter *step = program->filter;; step++) {
		if (step->code == (BPF_RET | BPF_K))
			return step->k;
		if (step->code == (BPF_LD | BPF_W | BPF_ABS))
			memcpy(&value, (const char *)data + step->k, sizeof(value));
		else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
			value &= step->k;
		else if (step->code == (BPF_JMP | BPF_JA))
			step += step->k;
		else if (step->code == (BPF_JMP | BPF_JEQ | BPF_K))
			step += value == step->k ? step->jt : step->jf;
		else if (step->code == (BPF_JMP | BPF_JGT | BPF_K))
			step += value > step->k ? step->jt : step->jf;
		else if (step->code == (BPF_JMP | BPF_JGE | BPF_K))
			step += value >= step->k ? step->jt : step->jf;
		else
			fail_msg("unknown instruction %#x", step->code);
	}
}

/* A call that this entry point lacks is not allowed. */
static bool allows(unsigned id, uint32_t arch, const char *name, const uint64_t arguments[4])
{
	struct seccomp_data data = {
		.nr = seccomp_syscall_resolve_name_arch(arch, name),
		.arch = arch == SCMP_ARCH_NATIVE || arch == SCMP_ARCH_X32 ? seccomp_arch_native()
									  : arch,
	};

	/* libseccomp gives no number for a call that i386 also has behind socketcall(). */
	if (arch == SCMP_ARCH_X86 && strcmp(name, "socket") == 0)
		data.nr = I386_SOCKET;
	assert_int_not_equal(data.nr, __NR_SCMP_ERROR);
	memcpy(data.args, arguments, 4 * sizeof(*arguments));
	return data.nr >= 0 && run_filter(&filter_programs[id], &data) == SECCOMP_RET_ALLOW;
}

#define ALLOWS(id, arch, name, ...) allows(id, arch, name, (const uint64_t[4]){ __VA_ARGS__ })

static void test_every_command_filter_refuses_on_every_entry_point(void **state)
{
	static const char *const never[] = {
		"init_module",
		"finit_module",
		"delete_module",
		"kexec_load",
		"open_by_handle_at",
		"add_key",
		"request_key",
		"keyctl",
		"bpf",
		"perf_event_open",
		"userfaultfd",
		"clone3",
		"io_uring_setup",
		"io_uring_register",
		"io_uring_enter",
	};
	static const char *const nesting[] = {
		"mount", "umount2", "pivot_root", "move_mount", "fsopen", "mount_setattr", "setns",
	};

	(void)state;
	for (unsigned id = 0; id < FILTER_KEEPER; id++)
		for (size_t i = 0; i < ARRAY_SIZE(entry_points); i++) {
			const uint32_t arch = entry_points[i];
			const bool nested = id & FILTER_ALLOW_NESTING;

			assert_true(ALLOWS(id, arch, "socket", AF_UNIX));
			assert_false(ALLOWS(id, arch, "socket", AF_VSOCK));
			assert_false(ALLOWS(id, arch, "socketcall", SYS_SOCKET));
			assert_false(ALLOWS(id, arch, "socketcall", SYS_SOCKETPAIR));
			assert_int_equal(ALLOWS(id, arch, "unshare", CLONE_NEWNS), nested);
			for (size_t j = 0; j < ARRAY_SIZE(never); j++)
				assert_false(ALLOWS(id, arch, never[j], 0));
			for (size_t j = 0; j < ARRAY_SIZE(nesting); j++)
				assert_int_equal(ALLOWS(id, arch, nesting[j], 0), nested);
		}
}

static void test_no_helper_starts_a_program_and_the_keeper_reaches_no_peer(void **state)
{
	const uint32_t arch = SCMP_ARCH_NATIVE;
	const uint64_t stream = SOCK_STREAM | SOCK_CLOEXEC;

	(void)state;
	for (unsigned id = FILTER_KEEPER; id < FILTER_COUNT; id++) {
		const bool proxy = id == FILTER_PROXY;

		assert_false(ALLOWS(id, arch, "execve", 0));
		assert_false(ALLOWS(id, arch, "execveat", 0));
		assert_false(ALLOWS(id, arch, "ptrace", 0));
		assert_false(ALLOWS(id, arch, "socket", AF_UNIX, stream));
		assert_int_equal(ALLOWS(id, arch, "socket", AF_INET6, stream),
				 proxy || id == FILTER_KEEPER);
		assert_true(ALLOWS(id, arch, "sendmsg", 0, 0, MSG_NOSIGNAL));

		assert_int_equal(ALLOWS(id, arch, "connect", 0), proxy);
		assert_int_equal(ALLOWS(id, arch, "socket", AF_INET, SOCK_DGRAM), proxy);
		assert_int_equal(ALLOWS(id, arch, "socket", AF_INET, stream, IPPROTO_SCTP), proxy);
		assert_int_equal(ALLOWS(id, arch, "sendmsg", 0, 0, MSG_FASTOPEN), proxy);
		assert_int_equal(ALLOWS(id, arch, "sendto", 0, 0, 0, MSG_FASTOPEN), proxy);
	}
}

static bool confined_keeper_opens(struct scratch *scratch, const char *name, int flags)
{
	struct policy policy = { .base_kind = BASE_DIRECTORY,
				 .base = (char *)scratch_path(scratch, "base") };
	const struct keeper keeper = { .spec = { .dir = (char *)scratch_path(scratch, "own"),
						 .policy = &policy } };
	int status;

	pid_t pid = fork();
	if (pid == 0)
		_exit(keeper_confine(&keeper, NULL) < 0 ? 2 : openat(scratch->fd, name, flags) < 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
	return WEXITSTATUS(status) == 0;
}

static void test_the_keeper_reads_the_base_and_writes_only_its_own(void **state)
{
	const bool unconfined = landlock_abi() < 2; /* as docs/security.md says */

	scratch_shell(*state, "mkdir base own; touch base/f own/f other");
	assert_true(confined_keeper_opens(*state, "own/f", O_RDWR));
	assert_true(confined_keeper_opens(*state, "base/f", O_RDONLY));
	assert_int_equal(confined_keeper_opens(*state, "base/f", O_WRONLY), unconfined);
	assert_int_equal(confined_keeper_opens(*state, "other", O_RDONLY), unconfined);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_command_filter_refuses_on_every_entry_point),
		cmocka_unit_test(test_no_helper_starts_a_program_and_the_keeper_reaches_no_peer),
		scratch_test(test_the_keeper_reads_the_base_and_writes_only_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
