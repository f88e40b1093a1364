/* Choosing the provider, and what is the same for all of them. */
#include "launcher/plan/provider/provider.h"

#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/environment.h"
#include "launcher/policy/boundary.h"

/* The provider that isolates nothing: a direct spawn in the mounted workspace. */
static int none_mounts(struct launch *launch, struct sbx_error *err)
{
	strv_add(&launch->notes, "Nothing is isolated: the command can reach all that you can.");
	if (launch->os == OS_WINDOWS)
		strv_add(&launch->notes,
			 "sbx does not run on Windows; use WSL2 for real isolation.");
	return plan_shared_root(launch, err);
}

static int none_runner(struct launch *launch, struct sbx_error *err)
{
	char *init;

	int r = plan_find_init(launch, &init, err);
	if (r >= 0)
		strv_add_owned(&launch->runner, init);
	return r;
}

static const struct provider provider_none = { none_mounts, none_runner };

static const struct provider *provider_for(const struct launch *launch)
{
	switch (launch->spec->policy->provider) {
	case PROVIDER_PROCESS:
		return launch->os == OS_MACOS ? &provider_seatbelt : &provider_bwrap;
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

static int check_memory(const struct launch *launch, struct sbx_error *err)
{
	bool failed = launch->mounts.failed || launch->env.failed || launch->notes.failed ||
		      launch->runner.failed || launch->piped_options.failed ||
		      launch->staged.failed;

	return failed ? error_oom(err) : 0;
}

static int show_program(struct launch *launch, struct sbx_error *err)
{
	const char *inside = launch->own_root ? SBX_PROGRAM_PATH : launch->program;

	mount_list_add(&launch->mounts, MOUNT_READ, launch->program, inside);
	return text_replace(&launch->argv.items[0], inside) < 0 ? error_oom(err) : 0;
}

int plan_mounts(struct launch *launch, struct sbx_error *err)
{
	struct boundary boundary = boundary_of(launch->spec->policy, launch->os);

	if (boundary.kind == BOUNDARY_REFUSED)
		return error_set(err, -EPERM, "%s", boundary.reason);

	int r = environment_for_command(&launch->env, err);
	if (r < 0)
		return r;

	strv_env_set(&launch->env, "SBX_ID", launch->spec->id);
	/* An image has shells of its own. */
	if (launch->spec->policy->provider != PROVIDER_CONTAINER && getenv("SHELL"))
		strv_env_set(&launch->env, "SHELL", getenv("SHELL"));
	r = provider_for(launch)->mounts(launch, err);
	if (r >= 0 && launch->program)
		r = show_program(launch, err);
	mount_list_sort(&launch->mounts);
	return r < 0 ? r : check_memory(launch, err);
}

int plan_finish(struct launch *launch, const struct sbx_command *command, struct sbx_error *err)
{
	_cleanup_free_ char *directory = launch_working_directory(launch);

	if (!directory || strv_env_set(&launch->env, "PWD", directory) < 0)
		return error_oom(err);
	free(launch->cwd);
	launch->cwd = TAKE_PTR(directory);

	int r = provider_for(launch)->runner(launch, err);
	if (r >= 0)
		r = check_memory(launch, err);
	return r < 0 ? r : command_apply_env(command, launch->spec->policy, &launch->env, err);
}

int plan_find_init(const struct launch *launch, char **ret, struct sbx_error *err)
{
	_cleanup_free_ char *found = NULL;

	int r = find_helper("sbx-init", &found, launch->preview ? NULL : err);
	if (launch->os != OS_NATIVE || (r < 0 && launch->preview))
		return (*ret = strdup("sbx-init")) ? 0 : error_oom(err);
	if (r < 0)
		return r;

	/* A mount's source holds no symlink, nor a "..", which fails while others mount. */
	*ret = realpath(found, NULL);
	return *ret ? 0 : error_errno(err, negative_errno(), "cannot resolve '%s'", found);
}
