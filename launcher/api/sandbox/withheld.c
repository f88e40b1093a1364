#include "launcher/api/sandbox/withheld.h"

#include "launcher/api/review/hidden_edits.h"
#include "launcher/policy/project_secrets.h"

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
