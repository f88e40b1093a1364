/* The public calls on options. */
#include "launcher/state/sandbox.h"

int sbx_options_resolve(struct sbx *sbx, const struct sbx_options *options, char **ret_json,
			struct sbx_error *err)
{
	return policy_report(options, sbx->state_dir, ret_json, err);
}
