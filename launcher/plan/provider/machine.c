#include "launcher/plan/provider/machine.h"

int show_machine(struct mount_planner *planner, struct launch *launch, struct sbx_error *err)
{
	(void)launch;
	if (planner->spec->policy->gpu)
		return error_set(err, -ENOTSUP, "--gpu is not supported by this build");
	return 0;
}
