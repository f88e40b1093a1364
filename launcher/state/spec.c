/* What a sandbox is made of, and its form as a message. Helper programs link this and no store. */
#include <string.h>

#include "common/text.h"
#include "launcher/state/sandbox.h"

json_t *sandbox_spec_to_json(const struct sandbox_spec *spec)
{
	return json_pack("{ss ss? so so so}", "id", spec->id, "name", spec->name, "state_dir",
			 json_bytes(spec->state_dir), "policy", policy_to_json(spec->policy),
			 "repository", repository_to_json(spec->repository));
}

int sandbox_spec_from_json(const json_t *json, struct sandbox_spec *out, struct sbx_error *err)
{
	const char *id = json_string_value(json_object_get(json, "id"));
	_cleanup_free_ char *state_dir = NULL;

	int r = json_read_bytes(json_object_get(json, "state_dir"), &state_dir);
	if (r >= 0)
		r = json_read_bytes(json_object_get(json, "name"), &out->name);
	if (r < 0 || !state_dir || !id)
		return error_errno(err, r < 0 ? r : -EBADMSG, "cannot read where a sandbox is");
	return sandbox_spec_read(json, state_dir, id, out, err);
}

int sandbox_spec_read(const json_t *json, const char *state_dir, const char *id,
		      struct sandbox_spec *out, struct sbx_error *err)
{
	int r = policy_from_json(json_object_get(json, "policy"), &out->policy, err);

	if (r >= 0)
		r = repository_from_json(json_object_get(json, "repository"), &out->repository,
					 err);
	return r < 0 ? r : sandbox_spec_locate(out, state_dir, id, err);
}

void sandbox_spec_clear(struct sandbox_spec *spec)
{
	free(spec->id);
	free(spec->name);
	free(spec->dir);
	free(spec->state_dir);
	free(spec->home_dir);
	policy_free(spec->policy);
	repository_free(spec->repository);
	strv_clear(&spec->masks);
	*spec = (struct sandbox_spec){ 0 };
}

static int set_paths(struct sandbox_spec *spec, const char *parent, struct sbx_error *err)
{
	const struct policy *policy = spec->policy;

	free(TAKE_PTR(spec->home_dir));
	free(spec->dir);
	spec->dir = text_format("%s/%s/%s", spec->state_dir, parent, spec->id);
	if (!spec->dir)
		return error_oom(err);

	spec->home_dir = policy->home ? text_format("%s/" STATE_HOMES "/%s/%s", spec->state_dir,
						    policy->plugin, policy->home)
				      : text_format("%s/" SANDBOX_HOME, spec->dir);
	return spec->home_dir ? 0 : error_oom(err);
}

int sandbox_spec_locate(struct sandbox_spec *spec, const char *state_dir, const char *id,
			struct sbx_error *err)
{
	spec->id = strdup(id);
	spec->state_dir = strdup(state_dir);
	return spec->id && spec->state_dir ? set_paths(spec, STATE_SANDBOXES, err) : error_oom(err);
}

int sandbox_spec_locate_in_trash(struct sandbox_spec *spec, struct sbx_error *err)
{
	return set_paths(spec, STATE_TRASH, err);
}

/* Named by its index, since a path may be too long for a file name, or lie in another. */
char *sandbox_native_dir(const struct sandbox_spec *spec, const char *path)
{
	const struct strv *natives = &spec->policy->natives;
	size_t index = 0;

	while (index < natives->count && !streq(natives->items[index], path))
		index++;
	return text_format("%s/" SANDBOX_NATIVE "/%zu", spec->dir, index);
}
