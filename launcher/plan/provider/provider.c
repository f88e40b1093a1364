#include "launcher/plan/provider/provider.h"

#include "common/path.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/environment.h"
#include "launcher/policy/boundary.h"

static const struct provider *provider_for(const struct launch_plan *plan)
{
	switch (plan->spec->policy->provider) {
	case PROVIDER_PROCESS:
		return plan->os == OS_MACOS ? &provider_seatbelt : &provider_bwrap;
	case PROVIDER_CONTAINER:
		return &provider_container;
	case PROVIDER_NONE:
		break;
	}
	return &provider_none;
}

bool provider_needs_host_mount(const struct policy *policy, enum host_os os)
{
	return policy->provider != PROVIDER_PROCESS || os != OS_LINUX;
}

static int check_memory(const struct launch_plan *plan, struct sbx_error *err)
{
	bool failed = plan->mounts.failed || plan->env.failed || plan->notes.failed ||
		      plan->runner.failed || plan->staged.failed;

	return failed ? error_oom(err) : 0;
}

int plan_view(struct launch_plan *plan, struct sbx_error *err)
{
	struct boundary boundary = boundary_of(plan->spec->policy, plan->os);

	if (boundary.kind == BOUNDARY_REFUSED)
		return error_set(err, -EPERM, "%s", boundary.reason);

	int r = environment_for_command(&plan->env, err);
	if (r < 0)
		return r;

	strv_env_set(&plan->env, "SBX_ID", plan->spec->id);
	r = provider_for(plan)->view(plan, err);
	mount_list_sort(&plan->mounts);
	return r < 0 ? r : check_memory(plan, err);
}

int plan_runner(struct launch_plan *plan, const struct launch_site *site, struct sbx_error *err)
{
	int r = provider_for(plan)->runner(plan, site, err);

	return r < 0 ? r : check_memory(plan, err);
}

int plan_environment(struct launch_plan *plan, const struct sbx_command *command, const char *cwd,
		     struct sbx_error *err)
{
	_cleanup_free_ char *directory = path_join(plan->workspace, cwd);

	if (!directory || strv_env_set(&plan->env, "PWD", directory) < 0)
		return error_oom(err);

	return command_apply_env(command, plan->spec->policy, &plan->env, err);
}

int plan_cwd(const struct sandbox_spec *spec, const struct sbx_command *command, char **ret,
	     struct sbx_error *err)
{
	const char *root = policy_workspace_path(spec->policy);
	_cleanup_free_ char *path = NULL;

	const char *wanted = command->cwd;
	if (!wanted && command->preferred_cwd && spec->policy->base)
		wanted = path_below(command->preferred_cwd, root);

	int r = path_normalize(wanted ? wanted : "", &path);
	if (r == -ENOMEM)
		return error_oom(err);

	const char *inside = r < 0 ? NULL : path[0] == '/' ? path_below(path, root) : path;
	if (!inside)
		return error_set(err, -EXDEV, "--cwd '%s' is outside the workspace, '%s'",
				 command->cwd, root);

	char *copy = strdup(inside);
	if (!copy)
		return error_oom(err);
	*ret = copy;
	return 0;
}

int plan_find_init(const struct launch_plan *plan, char **ret, struct sbx_error *err)
{
	_cleanup_free_ char *found = NULL;

	int r = find_helper("sbx-init", &found, plan->preview ? NULL : err);
	if (plan->os != OS_NATIVE || (r < 0 && plan->preview))
		return (*ret = strdup("sbx-init")) ? 0 : error_oom(err);
	if (r < 0)
		return r;

	/* A mount's source holds no symlink, nor a "..", which fails while others mount. */
	*ret = realpath(found, NULL);
	return *ret ? 0 : error_errno(err, negative_errno(), "cannot resolve '%s'", found);
}

void launch_plan_clear(struct launch_plan *plan)
{
	mount_list_clear(&plan->mounts);
	strv_clear(&plan->env);
	strv_clear(&plan->notes);
	strv_clear(&plan->runner);
	strv_clear(&plan->runner_env);
	mount_list_clear(&plan->staged);
	free(TAKE_PTR(plan->profile));
	free(TAKE_PTR(plan->launch_dir));
}
