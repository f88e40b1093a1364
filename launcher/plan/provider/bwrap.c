/*
 * The process provider on Linux. bwrap is given one finished tree, and so never a destination under
 * something that a sandbox can write: before 0.12 it would follow a symlink planted there.
 */
#include "common/cure_linux.h"
#include "common/path.h"
#include "common/spawn.h"
#include "launcher/host/confine/landlock.h"
#include "launcher/plan/provider/process_table.h"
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

bool sandbox_shares_table(const struct policy *policy)
{
	if (policy->provider != PROVIDER_PROCESS || access("/proc/thread-self/children", F_OK) < 0)
		return false;
	/* Landlock's rules on files forbid mounts, so nested commands are parted by user
	 * namespaces. */
	return policy->nested || landlock_abi() >= LANDLOCK_ABI_REFER;
}

/* A bwrap without privilege can mount a /proc only by joining the namespace that owns the table. */
bool table_has_own_users(const struct policy *policy)
{
	return geteuid() != 0 || provider_remaps_root(policy);
}

/* No --die-with-parent: bwrap's first child ends at once, and could take the second with it. */
static void join_table(const struct policy *policy, struct strv *argv)
{
	strv_add(argv, "--pidns");
	strv_addf(argv, "%d", RUNNER_FD_PID_NS);
	if (table_has_own_users(policy)) {
		strv_add(argv, "--userns");
		strv_addf(argv, "%d", RUNNER_FD_USER_NS);
	}
}

static void make_table(const struct policy *policy, struct strv *argv)
{
	strv_add_all(argv, "--unshare-pid", "--as-pid-1");
	/* What lingers outlasts the process that started bwrap. */
	if (!policy->linger)
		strv_add(argv, "--die-with-parent");
	if (provider_remaps_root(policy)) {
		strv_add_all(argv, "--unshare-user", "--uid");
		strv_addf(argv, "%d", NESTED_ROOT_ID);
		strv_add(argv, "--gid");
		strv_addf(argv, "%d", NESTED_ROOT_ID);
	}
}

static int fill_runner(struct launch *launch, struct sbx_error *err)
{
	const struct policy *policy = launch->spec->policy;
	struct strv *argv = &launch->piped_options;

	(void)err;
	/* The network namespace is the keeper's. Every option here is as old as bwrap 0.6. */
	if (sandbox_shares_table(policy))
		join_table(policy, argv);
	else
		make_table(policy, argv);
	strv_add_all(argv, "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--cap-drop",
		     "ALL");

	/* Only in a user namespace does bwrap empty the bounding set. Here init does. */
	if (!table_has_own_users(policy))
		strv_add_all(argv, "--cap-add", "CAP_SETPCAP");

	/* Not --bind, which would disable the tree's own /dev. Its other mounts are nodev. */
	strv_add(argv, "--dev-bind");
	strv_add_owned(argv, path_join(launch->spec->dir, SANDBOX_MOUNT_POINT));
	strv_add_all(argv, "/", "--proc", "/proc", "--chdir", "/");
	return 0;
}

const struct provider provider_bwrap = { fill_mounts, fill_runner };
