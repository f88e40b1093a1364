/* The shipped profiles, and finding a profile by its name. */
#include "launcher/policy/profiles.h"

#include "common/document.h"
#include "common/text.h"

static const char shipped_profiles[] =
	"{"
	"\"node\": {\"home\": \"node\", \"allow_host\": [\"registry.npmjs.org:443\","
	"  \"registry.yarnpkg.com:443\", \"repo.yarnpkg.com:443\"]},"
	"\"python\": {\"home\": \"python\", \"allow_host\": [\"pypi.org:443\","
	"  \"files.pythonhosted.org:443\"]},"
	"\"rust\": {\"home\": \"rust\", \"allow_host\": [\"crates.io:443\","
	"  \"index.crates.io:443\", \"static.crates.io:443\"]},"
	"\"go\": {\"home\": \"go\", \"allow_host\": [\"proxy.golang.org:443\","
	"  \"sum.golang.org:443\"]},"
	"\"agent\": {\"home\": \"agent\", \"git\": \"private\", \"nested\": true}"
	"}";

static int refuse_name(json_t *profiles, const char *name, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };
	const char *known;
	json_t *value;

	json_object_foreach(profiles, known, value)
		strv_add(&names, known);

	const char *nearest = text_nearest(name, strv_items(&names));
	if (nearest)
		return error_set(err, -EINVAL, "there is no profile '%s'; did you mean '%s'?", name,
				 nearest);
	return error_set(err, -EINVAL,
			 "there is no profile '%s'; use node, python, rust, go or agent, or add it "
			 "to the config's profiles",
			 name);
}

int profile_load(const struct config *config, const char *name, struct source *out,
		 struct sbx_error *err)
{
	json_t *own = json_object_get(config->root, "profiles");
	_cleanup_json_ json_t *profiles = NULL;

	int r = document_parse(shipped_profiles, sizeof(shipped_profiles) - 1, &profiles, err);
	if (r < 0)
		return r;
	if (own && json_object_update(profiles, own) < 0)
		return error_oom(err);

	const json_t *profile = json_object_get(profiles, name);
	return profile ? source_from_json(profile, TRUST_CONFIG, out, err)
		       : refuse_name(profiles, name, err);
}
