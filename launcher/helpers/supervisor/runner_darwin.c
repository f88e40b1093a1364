/* sandbox-exec does all the isolating, and becomes init: killing the runner kills that. */
#include "launcher/helpers/supervisor/runner.h"

int runner_enter(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	(void)runner, (void)launch, (void)err;
	return 0;
}

int root_build(const struct launch *launch, struct sbx_error *err)
{
	(void)launch, (void)err;
	return 0;
}

int runner_seal(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	(void)runner, (void)launch, (void)err;
	return 0;
}

void runner_kill_init(const struct runner *runner)
{
	(void)runner;
}
