/* Reading a plugin's grants, and checking a policy against them. */
#include "launcher/policy/grants.h"

#include "common/document.h"
#include "common/endpoint.h"
#include "common/http_syntax.h"
#include "common/text.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/secrets.h"

static int check_secret_url(const char *text, struct sbx_error *err)
{
	struct url url;

	int r = url_parse(text, &url, err);
	if (r < 0)
		return r;
	if (!url.tls)
		return error_set(err, -EINVAL,
				 "a secret is sent only over TLS; use an https:// url");
	if (url.user || strpbrk(url.path, "?#") || !http_is_target(text))
		return error_set(err, -EINVAL,
				 "the url may have a host, a port and a path, and nothing else");
	return 0;
}

static int read_secret(const json_t *value, struct secret_grant *out, struct sbx_error *err)
{
	static const char *const keys[] = { "source", "url", "header", "prefix", "url_env", NULL };

	int r = document_check_object(value, keys, err);
	if (r >= 0)
		r = document_string(value, "source", NULL, &out->source, err);
	if (r >= 0)
		r = document_string(value, "url", NULL, &out->url, err);
	if (r >= 0)
		r = document_string(value, "header", NULL, &out->header, err);
	if (r >= 0)
		r = document_string(value, "prefix", "", &out->prefix, err);
	if (r >= 0)
		r = document_string(value, "url_env", NULL, &out->url_env, err);
	return r;
}

static int check_secret_grant(const char *name, const json_t *value, void *unused,
			      struct sbx_error *err)
{
	struct secret_grant secret;

	(void)unused;
	int r = read_secret(value, &secret, err);
	if (r >= 0)
		r = env_name_check(secret.source, err);
	if (r >= 0)
		r = env_name_check(secret.url_env, err);
	if (r < 0)
		return r;
	if (streq(secret.url_env, name))
		return error_set(err, -EINVAL, "url_env must differ from the secret's own name");
	if (!http_is_token(secret.header) || http_field_is_set_by_proxy(secret.header))
		return error_set(err, -EINVAL, "'%s' is not a header that can carry a secret",
				 secret.header);
	if (!http_is_field_value(secret.prefix))
		return error_set(err, -EINVAL, "the prefix cannot hold a control character");
	return check_secret_url(secret.url, err);
}

static int check_env_grant(const char *name, const json_t *value, void *unused,
			   struct sbx_error *err)
{
	(void)name, (void)unused;
	if (!json_is_string(value))
		return error_set(err, -EINVAL, "expected the name of your variable, as a string");
	return env_name_check(json_string_value(value), err);
}

/* An object with a variable's name for each key. */
static int check_variables(const json_t *object, member_fn *check, struct sbx_error *err)
{
	return object ? document_visit_named(object, env_name_check, check, NULL, err) : 0;
}

static int check_host_grants(const json_t *list, struct sbx_error *err)
{
	struct host_rule rule;
	int r = list ? document_check_strings(list, err) : 0;

	for (size_t i = 0; r >= 0 && i < json_array_size(list); i++)
		r = host_rule_parse(json_string_value(json_array_get(list, i)), &rule, err);
	return r;
}

int grants_check_form(const json_t *grants, struct sbx_error *err)
{
	static const char *const keys[] = { "env", "allow_host", "secrets", NULL };

	int r = document_check_object(grants, keys, err);
	if (r < 0)
		return r;
	r = check_variables(json_object_get(grants, "env"), check_env_grant, err);
	if (r < 0)
		return error_prefix(err, r, "env");
	r = check_host_grants(json_object_get(grants, "allow_host"), err);
	if (r < 0)
		return error_prefix(err, r, "allow_host");
	r = check_variables(json_object_get(grants, "secrets"), check_secret_grant, err);
	return r < 0 ? error_prefix(err, r, "secrets") : 0;
}

static const json_t *grants_of(const struct config *config, const char *plugin, const char *kind)
{
	const json_t *entry = json_object_get(json_object_get(config->root, "plugins"), plugin);

	return json_object_get(json_object_get(entry, "grants"), kind);
}

int grants_find_secret(const struct config *config, const char *plugin, const char *name,
		       struct secret_grant *ret, struct sbx_error *err)
{
	const json_t *value = json_object_get(grants_of(config, plugin, "secrets"), name);

	if (!value)
		return error_set(
			err, -EPERM,
			"the secret %s is not granted to the plugin '%s'; its owner can add "
			"it to plugins.%s.grants.secrets in %s, or use --secret %s@HOST",
			name, plugin, plugin, config->path, name);
	return read_secret(value, ret, err);
}

int secret_variables(const struct config *config, const struct policy *policy, struct strv *names,
		     struct strv *sources, struct sbx_error *err)
{
	STRV_FOREACH(text, &policy->secrets) {
		struct secret_grant grant = { 0 };

		int r = secret_names_host(text)
				? 0
				: grants_find_secret(config, policy->plugin, text, &grant, err);
		if (r < 0)
			return r;
		if (strv_add_owned(names, strndup(text, strcspn(text, "@"))) < 0 ||
		    strv_add(sources,
			     grant.source ? grant.source : names->items[names->count - 1]) < 0)
			return error_oom(err);
	}
	return 0;
}

static int check_reference(const struct config *config, const char *plugin,
			   const struct env_reference *reference, struct sbx_error *err)
{
	const char *source = json_string_value(
		json_object_get(grants_of(config, plugin, "env"), reference->dest));

	if (!reference->needs_grant || (source && streq(source, reference->source)))
		return 0;
	return error_set(err, -EPERM,
			 "env %s from %s is not granted to the plugin '%s'; its owner can add "
			 "\"%s\": \"%s\" to plugins.%s.grants.env in %s",
			 reference->dest, reference->source, plugin, reference->dest,
			 reference->source, plugin, config->path);
}

static int check_host(const struct config *config, const char *plugin, const char *host,
		      struct sbx_error *err)
{
	const json_t *list = grants_of(config, plugin, "allow_host");
	struct host_rule asked, granted;

	int r = host_rule_parse(host, &asked, err);
	for (size_t i = 0; r >= 0 && i < json_array_size(list); i++) {
		r = host_rule_parse(json_string_value(json_array_get(list, i)), &granted, err);
		if (r >= 0 && host_rule_covers(&granted, &asked))
			return 0;
	}
	if (r < 0)
		return r;
	return error_set(err, -EPERM,
			 "allow_host %s is not granted to the plugin '%s'; its owner can add it to "
			 "plugins.%s.grants.allow_host in %s",
			 host, plugin, plugin, config->path);
}

int grants_check(const struct config *config, const struct policy *policy, struct sbx_error *err)
{
	struct secret_grant secret;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < policy->reference_count; i++)
		r = check_reference(config, policy->plugin, &policy->references[i], err);
	for (size_t i = 0; r >= 0 && i < policy->granted_hosts.count; i++)
		r = check_host(config, policy->plugin, policy->granted_hosts.items[i], err);
	STRV_FOREACH(name, &policy->secrets)
		if (r >= 0 && !secret_names_host(name))
			r = grants_find_secret(config, policy->plugin, name, &secret, err);
	return r;
}
