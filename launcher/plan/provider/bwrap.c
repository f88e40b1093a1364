/*
 * The process provider on Linux. bwrap is given one finished tree, and so never a destination under
 * something that a sandbox can write: before 0.12 it would follow a symlink planted there.
 */
#include "common/cure_linux.h"
#include "common/path.h"
#include "common/spawn.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/policy/boundary.h"

static int fill_mounts(struct launch *launch, struct sbx_error *err)
{
	_cleanup_free_ char *program = NULL;

	int r = find_program("bwrap", &program);
	if (r == -ENOMEM)
		return error_oom(err);
	if (r < 0 && !launch->preview)
		return error_set(err, -ENOEXEC, "cannot find bwrap; " CURE_BWRAP);

	strv_add(&launch->runner, program ? program : "bwrap");
	launch->build_root = true;
	return plan_own_root(launch, true, err);
}

static int fill_runner(struct launch *launch, struct sbx_error *err)
{
	struct strv *argv = &launch->piped_options;

	(void)err;
	/* The network namespace is the keeper's. Every option here is as old as bwrap 0.6. */
	strv_add_all(argv, "--unshare-pid", "--unshare-ipc", "--unshare-uts",
		     "--unshare-cgroup-try", "--die-with-parent", "--as-pid-1", "--cap-drop",
		     "ALL");

	if (provider_remaps_root(launch->spec->policy)) {
		strv_add_all(argv, "--unshare-user", "--uid");
		strv_addf(argv, "%d", NESTED_ROOT_ID);
		strv_add(argv, "--gid");
		strv_addf(argv, "%d", NESTED_ROOT_ID);
	} else if (geteuid() == 0) {
		/* Only in a user namespace does bwrap empty the bounding set. Here init does. */
		strv_add_all(argv, "--cap-add", "CAP_SETPCAP");
	}

	/* Not --bind, which would disable the tree's own /dev. Its other mounts are nodev. */
	strv_add(argv, "--dev-bind");
	strv_add_owned(argv, path_join(launch->spec->dir, SANDBOX_MOUNT_POINT));
	strv_add_all(argv, "/", "--proc", "/proc", "--chdir", "/");
	return 0;
}

const struct provider provider_bwrap = { fill_mounts, fill_runner };
