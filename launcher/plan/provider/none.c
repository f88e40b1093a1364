/* The provider that isolates nothing: a direct spawn in the mounted workspace. */
#include "launcher/plan/provider/provider.h"

static int fill_mounts(struct launch *launch, struct sbx_error *err)
{
	strv_add(&launch->notes, "Nothing is isolated: the command can reach all that you can.");
	if (launch->os == OS_WINDOWS)
		strv_add(&launch->notes,
			 "sbx does not run on Windows; use WSL2 for real isolation.");
	return plan_shared_root(launch, err);
}

static int fill_runner(struct launch *launch, struct sbx_error *err)
{
	char *init;

	int r = plan_find_init(launch, &init, err);
	if (r < 0)
		return r;

	strv_add_owned(&launch->runner, init);
	return 0;
}

const struct provider provider_none = { fill_mounts, fill_runner };
