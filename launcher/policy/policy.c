/* A finished policy: releasing it, and what a launch asks of it. */
#include "launcher/policy/policy.h"

#include "common/text.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/grants.h"

const char *const base_kind_names[] = { "directory", "revision", "empty", NULL };
const char *const git_mode_names[] = { "readonly", "private", "none", NULL };
const char *const net_mode_names[] = { "none", "host", NULL };
const char *const enforcement_names[] = { "unset", "fs", "fs+net", NULL };
const char *const provider_names[] = { "process", "container", "none", NULL };

static bool lists_equal(const struct strv *a, const struct strv *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (!streq(a->items[i], b->items[i]))
			return false;
	return true;
}

int glob_sources_add(struct glob_sources *sources, struct strv *list)
{
	bool adds_nothing = list->count == 0;

	if (list->failed)
		return -ENOMEM;
	for (size_t i = 0; i < sources->count; i++)
		adds_nothing |= lists_equal(&sources->lists[i], list);
	if (adds_nothing) {
		strv_clear(list);
		return 0;
	}

	if (array_grow(&sources->lists, sources->count, sizeof(*list)) < 0)
		return -ENOMEM;
	sources->lists[sources->count++] = *list;
	*list = (struct strv){ 0 };
	return 0;
}

static void glob_sources_clear(struct glob_sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		strv_clear(&sources->lists[i]);
	free(sources->lists);
}

void policy_clear(struct policy *policy)
{
	for (size_t i = 0; i < policy->read_count; i++) {
		free(policy->reads[i].source);
		free(policy->reads[i].dest);
	}
	free(policy->reads);
	free(policy->base);
	free(policy->rev);
	free(policy->plugin);
	free(policy->home);
	free(policy->publishes);
	free(policy->forwards);
	free(policy->image);
	free(policy->config_path);
	free(policy->piped_grants);
	glob_sources_clear(&policy->protect);
	glob_sources_clear(&policy->hide);
	environment_clear(ENVIRONMENT_OF(policy));
	strv_clear(&policy->writes);
	strv_clear(&policy->write_aliases);
	strv_clear(&policy->natives);
	strv_clear(&policy->allow_hosts);
	strv_clear(&policy->granted_hosts);
	strv_clear(&policy->secrets);
	strv_clear(&policy->container_engine);
	*policy = (struct policy){ 0 };
}

void policy_free(struct policy *policy)
{
	if (policy)
		policy_clear(policy);
	free(policy);
}

const char *policy_workspace_path(const struct policy *policy)
{
	return policy->base ? policy->base : "/workspace";
}

int policy_apply_env(const struct policy *policy, struct strv *env, struct sbx_error *err)
{
	_cleanup_config_ struct config config = { 0 };

	int r = config_of_policy(policy, &config, err);
	if (r >= 0)
		r = grants_check(&config, policy, err);
	if (r < 0)
		return r;
	return environment_apply(&policy->env, policy->references, policy->reference_count, env,
				 err);
}
