/* What a sandbox needs of Linux. */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/cure_linux.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/strv.h"
#include "common/text.h"
#include "launcher/api/doctor/check.h"
#include "launcher/host/cgroup.h"
#include "launcher/ipc/probe_protocol.h"

/* The check's own cure is for a failure that the probe does not name more exactly. */
static void probe(const char *const *arguments, struct finding *finding)
{
	_cleanup_strv_ struct strv argv = { 0 };
	char *path;

	if (find_helper("sbx-probe", &path, NULL) < 0 || strv_add_owned(&argv, path) < 0 ||
	    strv_extend(&argv, arguments) < 0) {
		finding_fail(finding, "install sbx again", "not tried without sbx-probe");
		return;
	}

	switch (try_program(strv_items(&argv), &finding->detail)) {
	case PROBE_WORKS:
		break;
	case PROBE_NO_NAMESPACES:
		finding->cure = cure_namespaces();
		break;
	case PROBE_NO_DEVICE:
		finding->cure = cure_fuse_device(-ENOENT);
		break;
	case PROBE_DEVICE_DENIED:
		finding->cure = cure_fuse_device(-EACCES);
		break;
	default:
		finding->cure = finding->check->cure ? finding->check->cure : cure_namespaces();
	}
}

/* The probe's argument is the check's name. */
static void check_by_probe(struct finding *finding)
{
	probe((const char *const[]){ finding->check->name, NULL }, finding);
}

/* Starts `true` with the options that a launch cannot do without. */
static void try_bwrap(const char *bwrap, struct finding *finding)
{
	_cleanup_strv_ struct strv arguments = { 0 };

	strv_add_all(&arguments, "exec", bwrap, "--unshare-all", "--die-with-parent", "--as-pid-1",
		     "--cap-drop", "ALL", "--args", "0", "--ro-bind", "/", "/", "--proc", "/proc",
		     "--dev", "/dev", "--chdir", "/", "true");
	if (arguments.failed)
		finding_fail(finding, "free some memory", "out of memory");
	else
		probe(strv_items(&arguments), finding);
	if (!finding->cure || !finding->detail.data)
		return;
	if (strstr(finding->detail.data, "Unknown option"))
		finding->cure = CURE_BWRAP;
	else if (strstr(finding->detail.data, "mount proc"))
		finding->cure = cure_proc();
}

static void check_bwrap(struct finding *finding)
{
	_cleanup_buffer_ struct buffer version = { 0 };
	_cleanup_free_ char *bwrap = NULL;

	if (find_program("bwrap", &bwrap) < 0) {
		finding_fail(finding, CURE_BWRAP, "there is no bwrap on PATH");
		return;
	}
	if (try_program((const char *const[]){ bwrap, "--version", NULL }, &version) != 0 ||
	    !version.data) {
		finding_fail(finding, CURE_BWRAP, "%s", version.data ? version.data : bwrap);
		return;
	}
	try_bwrap(bwrap, finding);
	if (!finding->cure)
		buffer_printf(&finding->detail, "%s at %s", version.data, bwrap);
}

static void check_cgroups(struct finding *finding)
{
	_cleanup_(cgroup_place_clear) struct cgroup_place place = cgroup_find_place();

	if (place.obstacle)
		finding_fail(finding,
			     "--memory and --pids hold without one, less exactly; run sbx in a "
			     "systemd unit with Delegate=yes, or in a login that has no limits",
			     "%s", place.obstacle);
	else if (place.parent)
		buffer_printf(&finding->detail, "%s is delegated", place.parent);
	else
		buffer_append_string(&finding->detail, "your systemd gives each sandbox a scope");
}

static void check_fusermount(struct finding *finding)
{
	static const char cure[] =
		"for 'mount' and the container and none providers, install fuse3";
	_cleanup_free_ char *path = NULL;
	struct stat status;

	if (find_program("fusermount3", &path) < 0 || stat(path, &status) < 0)
		finding_fail(finding, cure, "there is no fusermount3 on PATH");
	else if (geteuid() != 0 && (status.st_uid != 0 || !(status.st_mode & S_ISUID)))
		finding_fail(finding, cure, "%s is not setuid root", path);
	else if (try_program((const char *const[]){ path, "--version", NULL }, &finding->detail))
		finding->cure = cure;
}

/* As the agents' own sandboxes do. */
static void check_nesting(struct finding *finding)
{
	static const char *const argv[] = {
		"bwrap", "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true", NULL,
	};

	check_in_sandbox(finding, "nested", argv, cure_nesting());
}

const struct check system_checks[] = {
	{ "namespaces", .run = check_by_probe },
	{ "fuse", check_by_probe,
	  .cure = "check that /dev/fuse is the device 10:229, and that no security module forbids "
		  "mounts" },
	{ "bwrap", .run = check_bwrap },
	{ "seccomp", check_by_probe, .cure = "use a kernel with CONFIG_SECCOMP_FILTER" },
	{ "landlock", check_by_probe, .optional = true,
	  .cure = "use Linux 5.19 or newer with 'landlock' in its lsm= boot option; without it, "
		  "sbx's own file server is less confined, and commands do not see each other's "
		  "processes" },
	{ "cgroups", check_cgroups, .optional = true },
	{ "fusermount", check_fusermount, .optional = true },
	{ "container-engine", check_container_engine, .optional = true },
	{ "nesting", check_nesting, .optional = true },
	{ 0 },
};
