/* What a sandbox is made of, and its form as a message. Helper programs link this and no store. */
#include <string.h>

#include "common/text.h"
#include "launcher/state/sandbox.h"

json_t *sandbox_spec_to_json(const struct sandbox_spec *spec)
{
	return json_pack("{ss so so so so so}", "id", spec->id, "dir", json_bytes(spec->dir),
			 "state_dir", json_bytes(spec->state_dir), "home_dir",
			 json_bytes(spec->home_dir), "policy", policy_to_json(spec->policy),
			 "repository",
			 spec->repository ? repository_to_json(spec->repository) : json_null());
}

int sandbox_spec_read_policy(const json_t *json, struct sandbox_spec *spec, struct sbx_error *err)
{
	const json_t *repository = json_object_get(json, "repository");

	int r = policy_from_json(json_object_get(json, "policy"), &spec->policy, err);
	if (r < 0 || !repository || json_is_null(repository))
		return r;
	return repository_from_json(repository, &spec->repository, err);
}

int sandbox_spec_from_json(const json_t *json, struct sandbox_spec *out, struct sbx_error *err)
{
	_cleanup_(sandbox_spec_clear) struct sandbox_spec spec = { 0 };
	const struct {
		const char *key;
		char **value;
	} texts[] = {
		{ "id", &spec.id },
		{ "dir", &spec.dir },
		{ "state_dir", &spec.state_dir },
		{ "home_dir", &spec.home_dir },
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		int r = json_read_bytes(json_object_get(json, texts[i].key), texts[i].value);
		if (r < 0 || !*texts[i].value)
			return error_errno(err, r < 0 ? r : -EBADMSG,
					   "cannot read a sandbox's '%s'", texts[i].key);
	}

	int r = sandbox_spec_read_policy(json, &spec, err);
	if (r < 0)
		return r;

	*out = spec;
	spec = (struct sandbox_spec){ 0 };
	return 0;
}

void sandbox_spec_clear(struct sandbox_spec *spec)
{
	free(spec->id);
	free(spec->dir);
	free(spec->state_dir);
	free(spec->home_dir);
	if (spec->policy)
		policy_free(spec->policy);
	if (spec->repository)
		repository_free(spec->repository);
	*spec = (struct sandbox_spec){ 0 };
}

int sandbox_spec_locate(struct sandbox_spec *spec, const char *state_dir, const char *id,
			struct sbx_error *err)
{
	const struct policy *policy = spec->policy;

	spec->id = strdup(id);
	spec->state_dir = strdup(state_dir);
	spec->dir = text_format("%s/" STATE_SANDBOXES "/%s", state_dir, id);
	if (!spec->id || !spec->state_dir || !spec->dir)
		return error_oom(err);

	spec->home_dir = policy->home ? text_format("%s/" STATE_HOMES "/%s/%s", state_dir,
						    policy->plugin, policy->home)
				      : text_format("%s/" SANDBOX_HOME, spec->dir);
	return spec->home_dir ? 0 : error_oom(err);
}

/* By number, since a path may be longer than a name, and one may lie in another. */
char *sandbox_native_dir(const struct sandbox_spec *spec, const char *path)
{
	const struct strv *natives = &spec->policy->natives;
	size_t index = 0;

	while (index < natives->count && !streq(natives->items[index], path))
		index++;
	return text_format("%s/" SANDBOX_NATIVE "/%zu", spec->dir, index);
}
