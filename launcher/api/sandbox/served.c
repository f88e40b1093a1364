/* sbx_mark_served(): opening a closed sandbox, whose output an untrusted caller is about to get. */
#include "common/file.h"
#include "launcher/api/sandbox/withheld.h"
#include "launcher/api/workspace/exclusive.h"
#include "launcher/state/description.h"
#include "launcher/state/state_dir.h"

/* The keeper goes by the policy that it was started with, so it is stopped. */
static int store_as_served(struct sbx_sandbox *sandbox, struct sbx_sandbox *stored,
			   struct sbx_error *err)
{
	_cleanup_close_ int locks = sandbox_take_exclusive(
		sandbox, "hide the project's secrets from a server's caller", err);
	if (locks < 0)
		return locks;

	stored->spec.policy->served = true;
	return sandbox_write_description(stored, &stored->lifetime, WRITE_FILE_SYNC, err);
}

int sbx_mark_served(struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *stored = NULL;
	struct sbx *sbx = sandbox->sbx;

	if (policy_is_open(sandbox->spec.policy))
		return 0;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, sandbox->spec.id, err);
	int r = lock < 0 ? lock : sandbox_load(sbx, sandbox->spec.id, &stored, err);
	if (r < 0)
		return r;

	/* Another caller may have opened it since the handle was made. */
	struct policy *policy = stored->spec.policy;
	bool was_open = policy_is_open(policy), had_caches = policy_has_caches(policy);
	r = was_open ? 0 : store_as_served(sandbox, stored, err);
	if (r < 0)
		return r;

	/* The handle gets the stored policy, and its old one is freed along with @stored. */
	stored->spec.policy = sandbox->spec.policy;
	sandbox->spec.policy = policy;
	if (!was_open)
		announce_withheld(sandbox, had_caches);
	return 0;
}
