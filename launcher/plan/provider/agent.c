/* Showing an agent its own directories and its login. */
#include "launcher/policy/agent.h"

#include "common/path.h"
#include "common/text.h"
#include "launcher/plan/provider/machine.h"
#include "launcher/policy/settings_merge.h"
#include "launcher/state/agent_home.h"

void reserve_agent_directories(struct mount_planner *planner)
{
	_cleanup_strv_ struct strv directories = { 0 };

	agent_directories(planner->spec->policy->agent, &directories);
	STRV_FOREACH(directory, &directories)
		strv_add_owned(&planner->reserved, path_join(planner->home, directory));
	planner->reserved.failed |= directories.failed;
}

static void show_directories(struct mount_planner *planner)
{
	_cleanup_strv_ struct strv directories = { 0 };

	agent_directories(planner->spec->policy->agent, &directories);
	STRV_FOREACH(directory, &directories) {
		_cleanup_free_ char *dest = path_join(planner->home, directory);
		_cleanup_free_ char *source =
			text_format("%s/" SANDBOX_HOME "/%s", planner->spec->dir, directory);

		if (!source || !dest)
			planner->mounts->failed = true;
		else if (!strv_contains(&planner->spec->policy->writes, dest) &&
			 !strv_contains(&planner->spec->policy->overlays, dest))
			mount_list_add(planner->mounts, MOUNT_WRITE, source, dest);
	}
	planner->mounts->failed |= directories.failed;
}

static void set_variables(const struct mount_planner *planner, json_t *wanted, struct strv *env)
{
	_cleanup_strv_ struct strv variables = { 0 };
	const char *name;
	json_t *text;

	strv_env_set(&variables, "HOME", planner->named_home);
	strv_env_set(&variables, "LOGIN", AGENT_LOGIN_INSIDE);
	json_object_foreach(wanted, name, text) {
		_cleanup_free_ char *value = settings_expand(json_string_value(text), &variables);

		if (value && !variables.failed)
			strv_env_set(env, name, value);
		else
			env->failed = true;
	}
}

void show_agent(struct mount_planner *planner, bool home_is_own, struct strv *env)
{
	const struct policy *policy = planner->spec->policy;

	if (!home_is_own)
		show_directories(planner);
	set_variables(planner, json_object_get(policy->agent, "env"), env);
	if (!agent_shares_login(policy))
		return;
	set_variables(planner, agent_login_member(policy->agent, "env"), env);

	_cleanup_free_ char *login = agent_login_dir(planner->spec);
	if (login)
		mount_list_add(planner->mounts, MOUNT_WRITE, login, AGENT_LOGIN_INSIDE);
	else
		planner->mounts->failed = true;
}
