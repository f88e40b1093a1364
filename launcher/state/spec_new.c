/* The spec of a sandbox that does not exist yet. Apart from spec.c, which helper programs link. */
#include "common/clock.h"
#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/state/sandbox.h"

enum {
	/* `run` launches right after it has checked its base, and the masks of that moment serve.
	 */
	MASKS_FRESH_MS = 100,
};

int sandbox_spec_masks(const struct sandbox_spec *spec, struct strv *out, struct sbx_error *err)
{
	if (spec->masks.count == 0 || monotonic_ms() - spec->masks_collected_ms > MASKS_FRESH_MS)
		return masks_collect(spec->state_dir, out, err);
	return strv_extend(out, strv_items(&spec->masks)) < 0 ? error_oom(err) : 0;
}

static int check_base(struct sandbox_spec *spec, const char *state_dir, struct sbx_error *err)
{
	spec->masks_collected_ms = monotonic_ms();

	int r = masks_collect(state_dir, &spec->masks, err);
	return r < 0 ? r : masks_check_base(&spec->masks, spec->policy->base, err);
}

int sandbox_spec_new(const struct sbx *sbx, const struct sbx_options *options, enum host_os os,
		     const struct sandbox_spec *origin, const char *token, struct sandbox_spec *out,
		     struct sbx_error *err)
{
	const struct policy_context context = {
		.state_dir = sbx->state_dir,
		.os = os,
		.origin = origin ? origin->policy : NULL,
	};

	int r = policy_resolve(options, &context, &out->policy, err);
	if (r >= 0 && !origin && out->policy->base)
		r = check_base(out, sbx->state_dir, err);
	if (r < 0)
		return r;

	const char *plugin = out->policy->plugin;
	if (sbx->plugin && !streq(sbx->plugin, plugin))
		return error_set(
			err, -EPERM,
			"refused a sandbox for plugin '%s': this handle acts for '%s' alone",
			plugin, sbx->plugin);

	_cleanup_free_ char *id =
		text_format("%s_%s%s%s", plugin, token, sbx->node ? "-" : "", sbx->node ?: "");
	return id ? sandbox_spec_locate(out, sbx->state_dir, id, err) : error_oom(err);
}

int sandbox_spec_find_repository(struct sandbox_spec *spec, const struct sandbox_spec *origin,
				 struct sbx_error *err)
{
	const struct policy *policy = spec->policy;
	bool needs_commit = policy->base_kind == BASE_REVISION || policy->git == GIT_PRIVATE;

	/* A fork keeps its origin's commit, even if the branch or tag has moved since. */
	if (needs_commit && origin && origin->repository && origin->repository->commit) {
		spec->repository = repository_copy(origin->repository);
		return spec->repository ? 0 : error_oom(err);
	}
	return repository_for_base(policy->base, policy->rev, policy->git == GIT_PRIVATE,
				   &spec->repository, err);
}

int sandbox_spec_preview(struct sbx *sbx, const struct sbx_options *options, enum host_os os,
			 struct sandbox_spec *out, struct sbx_error *err)
{
	int r = sandbox_spec_new(sbx, options, os, NULL, "00000000", out, err);

	return r < 0 ? r : sandbox_spec_find_repository(out, NULL, err);
}
