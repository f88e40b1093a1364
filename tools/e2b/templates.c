/* The policy of a new sandbox: its template's, narrowed by the request. */
#include "common/text.h"
#include "tools/e2b/call.h"

#define BASE_TEMPLATE "base"

/* clang-format off */
#define NETWORK_FIELDS FIELDS(OPTIONAL("allowOut", TEXT_LIST), OPTIONAL("denyOut", TEXT_LIST))
/* clang-format on */

static int measure(struct sbx *sbx, struct template *template, struct sbx_error *err)
{
	char *report;

	int r = sbx_options_resolve(sbx, template->options, &report, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *resolved = json_from_report(report);
	const json_t *policy = json_object_get(resolved, "policy");
	uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

	template->size.memory_mib = (json_int_t)((field_number(policy, "memory") ?: machine) >> 20);
	template->size.disk_mib = (json_int_t)(field_number(policy, "disk") >> 20);
	return resolved ? 0 : error_oom(err);
}

static int add_template(struct e2b *e2b, const char *profile, struct sbx_error *err)
{
	if (array_grow(&e2b->templates, e2b->template_count, sizeof(*e2b->templates)) < 0)
		return error_oom(err);

	struct template *template = &e2b->templates[e2b->template_count++];
	*template = (struct template){ .name = profile ?: BASE_TEMPLATE };

	int r = sbx_options_copy(e2b->service->arguments->options, &template->options, err);
	if (r >= 0)
		r = sbx_options_set(template->options, "linger", NULL, err);
	if (r >= 0 && profile)
		r = sbx_options_set(template->options, "profile", profile, err);
	return r < 0 ? r : measure(e2b->service->sbx, template, err);
}

int templates_load(struct e2b *e2b, struct sbx_error *err)
{
	int r = add_template(e2b, NULL, err);
	if (r < 0)
		return r;

	STRV_FOREACH(profile, &e2b->service->arguments->templates) {
		if (streq(profile, BASE_TEMPLATE))
			return error_set(err, -EINVAL,
					 "the template '" BASE_TEMPLATE
					 "' is the server's own policy; "
					 "use --profile to put a profile in it");
		r = add_template(e2b, profile, err);
		if (r < 0)
			return error_prefix(err, r, "--template %s", profile);
	}
	return 0;
}

void templates_clear(struct e2b *e2b)
{
	for (size_t i = 0; i < e2b->template_count; i++)
		sbx_options_free(e2b->templates[i].options);
	free(e2b->templates);
}

const struct template *template_find(const struct e2b *e2b, const char *name)
{
	for (size_t i = 0; i < e2b->template_count; i++)
		if (streq(e2b->templates[i].name, name))
			return &e2b->templates[i];
	return NULL;
}

/* @names ends with NULL. A field that is null or empty asks for nothing. */
static int refuse_any(const json_t *object, const char *const *names, struct sbx_error *err)
{
	for (; *names; names++) {
		const json_t *value = json_object_get(object, *names);

		if (json_object_size(value) + json_array_size(value) + json_string_length(value) >
		    0)
			return error_set(err, -ENOTSUP, "sbx does not support '%s'; leave it out",
					 *names);
	}
	return 0;
}

static bool restricts_network(const json_t *message)
{
	return json_is_false(json_object_get(message, "allow_internet_access")) ||
	       json_array_size(json_object_get(json_object_get(message, "network"), "denyOut")) > 0;
}

static json_t *unless_null(json_t *value)
{
	return json_is_null(value) ? NULL : value;
}

int options_from_message(const struct e2b *e2b, const json_t *message, struct sbx_options *options,
			 struct sbx_error *err)
{
	static const char *const lacking[] = { "mcp", "iam", "volumeMounts", NULL };
	static const char *const lacking_in_network[] = { "rules", "egressProxy", "maskRequestHost",
							  NULL };
	json_t *env = unless_null(json_object_get(message, "envVars")), *network;
	_cleanup_free_ char *text = NULL;

	int r = read_member(message, "network", NETWORK_FIELDS, &network, err);
	if (r >= 0)
		r = refuse_any(message, lacking, err);
	if (r >= 0)
		r = refuse_any(network, lacking_in_network, err);
	if (r >= 0)
		r = shell_check_env(&e2b->service->shell, env, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *request =
		json_pack("{s:O*, s:O*, s:s*}", "env", env, "allow_host",
			  unless_null(json_object_get(network, "allowOut")), "net",
			  restricts_network(message) ? "none" : NULL);
	r = json_to_text(request, &text, err);
	return r < 0 ? r : sbx_options_add_request(options, text, strlen(text), err);
}

/* A request cannot take a host away from a policy, and must not believe that it has. */
int check_network(struct sbx_sandbox *sandbox, const json_t *message, struct sbx_error *err)
{
	char *report;

	if (!restricts_network(message))
		return 0;

	int r = sbx_inspect(sandbox, &report, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *details = json_from_report(report);
	_cleanup_strv_ struct strv asked = { 0 }, allowed = { 0 };
	const json_t *policy = json_object_get(details, "policy");
	bool reaches_more = json_array_size(json_object_get(policy, "secret")) > 0 ||
			    json_array_size(json_object_get(policy, "forward")) > 0;

	if (!policy ||
	    field_text_list(json_object_get(message, "network"), "allowOut", &asked, err) < 0 ||
	    field_text_list(policy, "allow_host", &allowed, err) < 0)
		return error_oom(err);
	STRV_FOREACH(host, &allowed)
		reaches_more |= !strv_contains(&asked, host);
	if (!reaches_more)
		return 0;
	return error_set(
		err, -ENOTSUP,
		"the template reaches hosts that the request shuts out, and sbx cannot take "
		"them away; use a template without them");
}
