/* `plan`: what would be launched. It names variables, and never shows a value. */
#include "common/path.h"
#include "common/text.h"
#include "launcher/api/command/command.h"
#include "launcher/ipc/proxy.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/plan/provider/trust.h"
#include "launcher/policy/boundary.h"

enum {
	STAND_IN_PID = 12345,
	STAND_IN_PROXY_PORT = 3128,
};

static const char *const os_names[] = {
	[OS_LINUX] = "linux", [OS_MACOS] = "macos", [OS_WINDOWS] = "windows", NULL
};

static json_t *variable_names(const struct strv *env)
{
	_cleanup_strv_ struct strv names = { 0 };

	STRV_FOREACH(variable, env)
		strv_add_owned(&names, strndup(variable, strcspn(variable, "=")));
	strv_sort(&names);
	return json_text_list(&names);
}

/* The content of a MOUNT_TEXT is left out: it may be long, or private. */
static json_t *describe_mounts(const struct mount_list *mounts)
{
	_cleanup_json_ json_t *array = mount_list_to_json(mounts);

	for (size_t i = 0; array && i < mounts->count; i++) {
		const struct mount_entry *entry = &mounts->entries[i];
		json_t *item = json_array_get(array, i);

		if (json_object_set_new(item, "dest", json_text(entry->dest)) < 0 ||
		    json_object_set_new(
			    item, "source",
			    json_text(entry->kind == MOUNT_TEXT ? NULL : entry->source)) < 0)
			return NULL;
	}
	return TAKE_PTR(array);
}

static int report(const struct launch *launch, char **ret_json, struct sbx_error *err)
{
	const struct policy *policy = launch->spec->policy;
	struct boundary boundary = boundary_of(policy, launch->os);
	bool direct = policy->provider == PROVIDER_NONE;
	_cleanup_strv_ struct strv runner = { 0 };

	_cleanup_free_ char *directory = launch_working_directory(launch);
	if (!directory ||
	    launch_runner_argv(launch, strv_items(&launch->piped_options), &runner) < 0)
		return error_oom(err);

	_cleanup_json_ json_t *json =
		json_pack("{s:s,s:s,s:o,s:o,s:o,s:o,s:o,s:b,s:s,s:o,s:s*,s:o}", "provider",
			  provider_names[policy->provider], "os", os_names[launch->os], "argv",
			  json_text_list(direct ? &launch->argv : &runner), "command",
			  json_text_list(&launch->argv), "mounts", describe_mounts(&launch->mounts),
			  "env", variable_names(&launch->env), "cwd", json_text(directory),
			  "hard_net_boundary", boundary.kind == BOUNDARY_HARD, "boundary",
			  boundary.reason, "notes", json_text_list(&launch->notes), "profile",
			  launch->profile, "policy", policy_to_json(policy));
	return json_to_text(json, ret_json, err);
}

int launch_preview(struct launch *launch, const struct sbx_command *command, char **ret_json,
		   struct sbx_error *err)
{
	const struct policy *policy = launch->spec->policy;

	launch->preview = true;
	launch->network_pid = geteuid() == 0 ? STAND_IN_PID : 0;
	launch->proxy_port = egress_is_needed(policy) ? STAND_IN_PROXY_PORT : 0;
	snprintf(launch->token, sizeof(launch->token), "TOKEN");
	launch->mount_point = path_join(launch->spec->dir, SANDBOX_MOUNT_POINT);

	int r = launch->mount_point ? plan_command(launch, command, err) : error_oom(err);
	if (r >= 0)
		r = plan_mounts(launch, err);
	if (r >= 0 && policy_has_host_secret(policy))
		r = launch_preview_trust(launch, err);
	if (r >= 0)
		r = plan_finish(launch, command, err);
	if (r >= 0)
		r = egress_preview(policy, &launch->env, err);
	return r < 0 ? r : report(launch, ret_json, err);
}

int sbx_plan(struct sbx *sbx, const struct sbx_options *options, const struct sbx_command *command,
	     const char *os, char **ret_json, struct sbx_error *err)
{
	_cleanup_(sandbox_spec_clear) struct sandbox_spec spec = { 0 };
	_cleanup_(launch_clear) struct launch launch = launch_new(&spec);

	int index = os ? text_index(os, os_names) : OS_NATIVE;
	if (index < 0)
		return error_set(err, -EINVAL, "--os '%s' is not linux, macos or windows", os);
	launch.os = (enum host_os)index;

	int r = sandbox_spec_preview(sbx, options, launch.os, &spec, err);
	return r < 0 ? r : launch_preview(&launch, command, ret_json, err);
}
