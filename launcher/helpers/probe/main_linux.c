/* sbx-probe: the doctor's experiments, in a process of their own since the library cannot fork. */
#include "launcher/ipc/probe_protocol.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/confine/id_map.h"
#include "launcher/host/confine/landlock.h"

/* Mounted over in a private namespace. Any directory that is sure to exist would do. */
#define SPARE_DIRECTORY "/dev"

static enum probe_outcome failed(enum probe_outcome outcome, const char *action)
{
	printf("cannot %s: %s\n", action, errno_text(errno));
	return outcome;
}

static enum probe_outcome works(const char *detail)
{
	puts(detail);
	return PROBE_WORKS;
}

static enum probe_outcome enter_namespaces(bool with_user)
{
	const struct ids caller = { geteuid(), getegid() };

	if (with_user && unshare(CLONE_NEWUSER) < 0)
		return failed(PROBE_NO_NAMESPACES, "make a user namespace");
	if (with_user && (errno = -id_map_own(caller, caller)) != 0)
		return failed(PROBE_NO_NAMESPACES, "map the user into a user namespace");
	if (unshare(CLONE_NEWNS | CLONE_NEWNET) < 0)
		return failed(PROBE_NO_NAMESPACES, "make mount and network namespaces");
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return failed(PROBE_NO_NAMESPACES, "change mounts in a new namespace");
	return PROBE_WORKS;
}

static enum probe_outcome probe_namespaces(void)
{
	enum probe_outcome outcome = enter_namespaces(true);

	return outcome != PROBE_WORKS ? outcome : works("user, mount and network namespaces work");
}

static enum probe_outcome probe_fuse(void)
{
	/* A fault of the device is worth knowing even where there are no namespaces. */
	_cleanup_close_ int outside = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	if (outside < 0)
		return failed(errno == EACCES ? PROBE_DEVICE_DENIED : PROBE_NO_DEVICE,
			      "open /dev/fuse");

	enum probe_outcome outcome = enter_namespaces(geteuid() != 0);
	if (outcome != PROBE_WORKS)
		return outcome;

	/* The kernel takes only a descriptor that was opened in the mounting user namespace. */
	_cleanup_close_ int inside = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	_cleanup_free_ char *options = text_format("fd=%d,rootmode=40000,user_id=%u,group_id=%u",
						   inside, geteuid(), getegid());
	if (inside < 0 || !options ||
	    mount("sbx", SPARE_DIRECTORY, "fuse", MS_NOSUID | MS_NODEV, options) < 0)
		return failed(PROBE_FAILED, "mount a FUSE file system");
	umount2(SPARE_DIRECTORY, MNT_DETACH);
	return works("mounts in a private namespace");
}

static enum probe_outcome probe_seccomp(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { ARRAY_SIZE(code), code };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0)
		return failed(PROBE_FAILED, "install a seccomp filter");
	if (getsid(0) >= 0 || errno != EDOM) {
		puts("a seccomp filter was installed, but refuses nothing");
		return PROBE_FAILED;
	}
	return works("a filter refuses what it names");
}

static enum probe_outcome probe_landlock(void)
{
	_cleanup_(landlock_clear) struct landlock ruleset = { .fd = -1 };
	int version = landlock_abi();

	if (version == 0)
		return failed(PROBE_FAILED, "apply Landlock rules");

	int r = landlock_begin(&ruleset, (struct landlock_limits){ .fs = LANDLOCK_FS_ALL });
	if (r == 0)
		r = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? negative_errno()
							       : landlock_enforce(&ruleset);
	if (r < 0) {
		errno = -r;
		return failed(PROBE_FAILED, "apply Landlock rules");
	}

	_cleanup_close_ int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	if (fd >= 0) {
		printf("version %d cannot confine sbx's helpers\n", version);
		return PROBE_FAILED;
	}
	printf("version %d refuses what it should\n", version);
	return PROBE_WORKS;
}

/* So that bwrap inherits our AppArmor profile, as it does the supervisor's. */
static enum probe_outcome probe_exec(char **arguments)
{
	if (!arguments[0])
		return PROBE_WORKS;
	execv(arguments[0], arguments);
	return failed(PROBE_FAILED, "start the program");
}

static const struct {
	const char *name;
	enum probe_outcome (*run)(void);
} probes[] = {
	{ "namespaces", probe_namespaces },
	{ "fuse", probe_fuse },
	{ "seccomp", probe_seccomp },
	{ "landlock", probe_landlock },
};

int main(int argc, char **argv)
{
	if (argc > 1 && streq(argv[1], "exec"))
		return probe_exec(argv + 2);
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(probes); i++)
		if (streq(argv[1], probes[i].name))
			return probes[i].run();
	fputs("sbx-probe is a part of 'sbxctl doctor'\n", stderr);
	return PROBE_FAILED;
}
