#include "launcher/plan/launch.h"

#include <string.h>

#include "common/path.h"
#include "common/text.h"

struct launch launch_new(const struct sandbox_spec *spec)
{
	struct launch launch = {
		.spec = spec,
		.os = OS_NATIVE,
		.streams = { -1, -1, -1 },
		.dir_fd = -1,
		.user_ns_fd = -1,
		.mount_ns_fd = -1,
		.net_ns_fd = -1,
		.keeper_fd = -1,
		.workspace_fd = -1,
		.proxy_fd = -1,
		.job_dir_fd = -1,
		.job_lock_fd = -1,
	};

	for (size_t i = 0; i < MAX_NAMED_FDS; i++)
		launch.named_fds[i].fd = -1;
	return launch;
}

void launch_clear(struct launch *launch)
{
	for (size_t i = 0; i < ARRAY_SIZE(launch->streams); i++)
		closep(&launch->streams[i]);
	strv_clear(&launch->argv);
	strv_clear(&launch->env);
	free(launch->cwd);
	free(launch->step);
	free(launch->refusal_prefix);
	free(launch->mount_point);
	mount_list_clear(&launch->mounts);
	strv_clear(&launch->masks);
	strv_clear(&launch->overlay_copies);
	strv_clear(&launch->cache_copies);
	strv_clear(&launch->runner);
	strv_clear(&launch->piped_options);
	strv_clear(&launch->runner_env);
	free(launch->launch_dir);
	mount_list_clear(&launch->staged);
	strv_clear(&launch->notes);
	free(launch->profile);
}

int plan_command(struct launch *launch, const struct sbx_command *command, struct sbx_error *err)
{
	const char *root = policy_workspace_path(launch->spec->policy);
	_cleanup_free_ char *path = NULL;

	launch->program = command->program;
	launch->directory = command->directory;

	const char *wanted = command->directory ? "" : command->cwd;
	if (!wanted && command->preferred_cwd && launch->spec->policy->base)
		wanted = path_below(command->preferred_cwd, root);

	/* By its text alone: symlinks can be checked only once the workspace is mounted. */
	int r = path_normalize(wanted ? wanted : "", &path);
	if (r == -ENOMEM)
		return error_oom(err);

	const char *inside = r < 0 ? NULL : path[0] == '/' ? path_below(path, root) : path;
	if (!inside)
		return error_set(err, -EXDEV, "--cwd '%s' is outside the workspace, '%s'",
				 command->cwd, root);

	launch->cwd = strdup(inside);
	launch->step = strdup(command->step ? command->step : "exec");
	launch->is_internal = command->is_internal;
	launch->max_output = command->max_output;
	r = strv_extend(&launch->argv, strv_items(&command->argv));
	return r < 0 || !launch->cwd || !launch->step ? error_oom(err) : 0;
}

char *launch_working_directory(const struct launch *launch)
{
	const char *inside = policy_workspace_path(launch->spec->policy);
	const char *path = launch->directory ?: launch->cwd;

	if (launch->cwd[0] == '/')
		return strdup(launch->cwd);
	if (launch->directory) {
		const char *in_home = streq(path, "~") ? "" : text_after(path, "~/");

		if (in_home)
			return path_join(strv_env_get(&launch->env, "HOME") ?: "/", in_home);
		if (path[0] == '/' && !path_below(path, inside))
			return strdup(path);
		path = path[0] == '/' ? path_below(path, inside) : path;
	}
	return path_join(launch->own_root ? inside : launch->mount_point, path);
}

int launch_runner_argv(const struct launch *launch, const char *const *options, struct strv *out)
{
	strv_extend(out, strv_items(&launch->runner));
	if (launch->build_root) {
		strv_extend(out, options);
		strv_add_all(out, "--", INIT_INSIDE);
	}
	return out->failed ? -ENOMEM : 0;
}
