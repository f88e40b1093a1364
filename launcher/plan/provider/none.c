/* The provider that isolates nothing: a direct spawn in the mounted workspace. */
#include "launcher/plan/provider/provider.h"

static int view(struct launch_plan *plan, struct sbx_error *err)
{
	strv_add(&plan->notes, "Nothing is isolated: the command can reach all that you can.");
	if (plan->os == OS_WINDOWS)
		strv_add(&plan->notes, "sbx does not run on Windows; use WSL2 for real isolation.");
	return plan_shared_root(plan, err);
}

static int runner(struct launch_plan *plan, const struct launch_site *site, struct sbx_error *err)
{
	char *init;

	int r = plan_find_init(plan, &init, err);
	if (r < 0)
		return r;

	plan->workspace = site->mount_point;
	strv_add_owned(&plan->runner, init);
	return 0;
}

const struct provider provider_none = { view, runner };
