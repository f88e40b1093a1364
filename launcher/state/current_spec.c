#include "launcher/state/current_spec.h"

#include "launcher/state/description.h"

int current_spec_load(const struct sbx_sandbox *sandbox, struct current_spec *out,
		      struct sbx_error *err)
{
	int r = sandbox_load(sandbox->sbx, sandbox->spec.id, &out->stored, err);
	if (r < 0)
		return r == -ENOENT ? error_sandbox_gone(sandbox, err) : r;

	const struct policy *stored = out->stored->spec.policy;

	out->policy = *sandbox->spec.policy;
	out->policy.allow_hosts = stored->allow_hosts;
	out->policy.granted_hosts = stored->granted_hosts;
	out->policy.opened = stored->opened;
	out->policy.served = stored->served;
	out->spec = sandbox->spec;
	out->spec.policy = &out->policy;
	return 0;
}

void current_spec_clear(struct current_spec *current)
{
	sandbox_free(current->stored);
}
