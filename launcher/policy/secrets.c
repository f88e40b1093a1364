/* Reading --secret, and the caller's variable behind it. */
#include "launcher/policy/secrets.h"

#include "common/http_syntax.h"
#include "common/text.h"
#include "launcher/policy/environment.h"

int host_secret_parse(const char *text, struct host_secret *out, struct sbx_error *err)
{
	size_t size = strcspn(text, "@");
	const char *host = text + size + (text[size] != '\0');

	out->name = strndup(text, size);
	if (!out->name)
		return error_oom(err);
	if (!*out->name || !*host || strpbrk(host, "*/"))
		return error_set(
			err, -EINVAL,
			"give a variable's name and one host, as in TOKEN@api.example.com");

	int r = env_name_check(out->name, err);
	if (r >= 0)
		r = endpoint_parse(host, &out->host, err);
	if (r >= 0 && out->host.port == 0)
		out->host.port = HTTPS_PORT;
	return r;
}

void host_secret_clear(struct host_secret *secret)
{
	free(TAKE_PTR(secret->name));
}

int policy_add_secret(struct policy *policy, const char *text, bool untrusted,
		      struct sbx_error *err)
{
	_cleanup_host_secret_ struct host_secret secret = { 0 };

	if (!secret_names_host(text))
		return strv_add_unique(&policy->secrets, text) < 0 ? error_oom(err) : 0;
	if (untrusted)
		return error_set(err, -EPERM,
				 "only the command line or the config may name a secret's host; "
				 "ask for a granted secret by its name");

	int r = host_secret_parse(text, &secret, err);
	if (r < 0)
		return r;

	struct endpoint_text host = endpoint_format(&secret.host);
	_cleanup_free_ char *whole = text_format("%s@%s", secret.name, host.text);
	if (!whole || strv_add_unique(&policy->secrets, whole) < 0 ||
	    strv_add_unique(&policy->allow_hosts, host.text) < 0)
		return error_oom(err);
	return 0;
}

bool policy_has_host_secret(const struct policy *policy)
{
	STRV_FOREACH(text, &policy->secrets)
		if (secret_names_host(text))
			return true;
	return false;
}

int secret_lookup(const char *name, const char *source, const char **ret, struct sbx_error *err)
{
	int r = env_lookup(name, source, ret, err);

	if (r >= 0 && !http_is_field_value(*ret))
		return error_set(
			err, -EINVAL,
			"%s holds a line break or a control character, which no header can "
			"carry; remove it",
			source);
	if (r >= 0 && utf8_mark_size(*ret, strlen(*ret)) > 0)
		return error_set(
			err, -EINVAL,
			"%s starts with a byte order mark; save the file that it came from "
			"without one",
			source);
	return r;
}
