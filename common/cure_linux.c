/* Tells apart the usual reasons why a machine refuses namespaces or FUSE. */
#include "common/cure_linux.h"

#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"
#include "install_paths.h"

#define DOCKER_OPTIONS                                                                             \
	"--device /dev/fuse --security-opt seccomp=unconfined --security-opt "                     \
	"apparmor=unconfined --security-opt systempaths=unconfined"
#define RESTRICTED_BWRAP "/etc/apparmor.d/bwrap-userns-restrict"
#define CURE_CONTAINER "this is a container: start it with " DOCKER_OPTIONS

static const struct {
	const char *path;
	const char *value;
	bool spares_root;
	const char *cure;
} switches[] = {
	{ "/proc/sys/user/max_user_namespaces", "0\n", false,
	  "user namespaces are off: as root, run 'sysctl user.max_user_namespaces=15000'" },
	{ "/proc/sys/kernel/unprivileged_userns_clone", "0\n", true,
	  "user namespaces are off: as root, run 'sysctl kernel.unprivileged_userns_clone=1'" },
	{ "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", true,
	  "AppArmor restricts user namespaces: as root, copy " SBX_APPARMOR_PROFILE
	  " to /etc/apparmor.d and run 'apparmor_parser -r /etc/apparmor.d/sbx'" },
};

static bool file_holds(const char *path, const char *text)
{
	_cleanup_buffer_ struct buffer content = { 0 };

	return read_file_at(AT_FDCWD, path, 64, &content) >= 0 && content.data &&
	       streq(content.data, text);
}

static bool in_container(void)
{
	return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0;
}

const char *cure_namespaces(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		if (switches[i].spares_root && geteuid() == 0)
			continue;
		if (file_holds(switches[i].path, switches[i].value))
			return switches[i].cure;
	}
	if (getenv("SBX_ID"))
		return "this is a sandbox: start it with --nested to allow namespaces";
	if (in_container())
		return CURE_CONTAINER;
	return "allow user namespaces: check the user.max_*_namespaces sysctls, and any chroot, "
	       "seccomp filter or RestrictNamespaces= around this process";
}

const char *cure_nesting(void)
{
	if (access(RESTRICTED_BWRAP, F_OK) == 0)
		return "AppArmor restricts what bwrap starts: for --nested and agents, "
		       "copy " SBX_APPARMOR_BWRAP " over " RESTRICTED_BWRAP
		       " as root, and run 'apparmor_parser -r' on that";
	return "for --nested and agents, allow namespaces inside namespaces: check the "
	       "user.max_*_namespaces sysctls, and any security module";
}

const char *cure_fuse_device(int code)
{
	if (getenv("SBX_ID"))
		return "this is a sandbox, which has no FUSE: run sbx outside it";
	if (code == -EACCES)
		return "as root, run 'chmod 666 /dev/fuse', its usual mode";
	return in_container() ? CURE_CONTAINER : "as root, run 'modprobe fuse'";
}

const char *cure_proc(void)
{
	return in_container() ? CURE_CONTAINER
			      : "unmount whatever covers a part of /proc, such as a service's "
				"ProtectKernelTunables=";
}
