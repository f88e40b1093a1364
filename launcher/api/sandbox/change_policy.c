/* Changing the policy of a sandbox that exists, and the one change that a server makes. */
#include "launcher/api/sandbox/change_policy.h"

#include "common/file.h"
#include "launcher/api/review/hidden_edits.h"
#include "launcher/api/workspace/exclusive.h"
#include "launcher/policy/project_secrets.h"
#include "launcher/state/description.h"
#include "launcher/state/state_dir.h"

static void swap_policies(struct sbx_sandbox *a, struct sbx_sandbox *b)
{
	struct policy *policy = a->spec.policy;

	a->spec.policy = b->spec.policy;
	b->spec.policy = policy;
}

void announce_withheld(const struct sbx_sandbox *sandbox, bool had_caches)
{
	const struct reporter *reporter = &sandbox->sbx->reporter;
	_cleanup_strv_ struct strv edited = { 0 };

	project_secrets_announce(sandbox->spec.policy, reporter);
	hidden_edits_announce(sandbox, &edited, NULL);
	if (had_caches && !policy_has_caches(sandbox->spec.policy))
		report_notice(reporter,
			      "this sandbox has a way out, so it no longer gets the host's "
			      "package caches");
}

int sandbox_change_policy(struct sbx_sandbox *sandbox, const char *verb, policy_change *change,
			  const void *userdata, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *current = NULL;
	struct exclusive exclusive = { 0 };
	struct sbx *sbx = sandbox->sbx;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, sandbox->spec.id, err);
	int r = lock < 0 ? lock : sandbox_load(sbx, sandbox->spec.id, &current, err);
	if (r < 0)
		return r;

	bool was_open = policy_is_open(current->spec.policy);
	bool had_caches = policy_has_caches(current->spec.policy);
	r = change(current->spec.policy, userdata, err);
	if (r > 0) {
		r = sandbox_take_exclusive(sandbox, verb, &exclusive, err);
		if (r >= 0)
			r = sandbox_write_description(current, &current->lifetime, WRITE_FILE_SYNC,
						      err);
	}
	/* This comes first, since letting go mounts the workspace again where `mount` had it. */
	if (r >= 0)
		swap_policies(sandbox, current);
	exclusive_release(&exclusive);
	if (r >= 0 && !was_open)
		announce_withheld(sandbox, had_caches);
	return r < 0 ? r : 0;
}

static int set_served(struct policy *policy, const void *userdata, struct sbx_error *err)
{
	(void)userdata;
	(void)err;
	if (policy_is_open(policy))
		return 0;
	policy->served = true;
	return 1;
}

int sbx_mark_served(struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	if (policy_is_open(sandbox->spec.policy))
		return 0;
	return sandbox_change_policy(sandbox, "hide the project's secrets from a server's caller",
				     set_served, NULL, err);
}
