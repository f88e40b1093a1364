/* Gathering the secrets that name a host, and both ends of their part of the setup message. */
#include "launcher/ipc/host_secrets.h"

#include "common/text.h"
#include "launcher/plan/provider/trust.h"

static int add_item(struct host_secrets *secrets, const char *text, struct sbx_error *err)
{
	if (array_grow(&secrets->items, secrets->count, sizeof(*secrets->items)) < 0)
		return error_oom(err);
	secrets->items[secrets->count] = (struct proxy_host_secret){ 0 };
	return host_secret_parse(text, &secrets->items[secrets->count++].secret, err);
}

static int collect_one(const struct sandbox_spec *spec, const char *text, struct host_secrets *out,
		       struct strv *env, struct sbx_error *err)
{
	const char *value;

	int r = add_item(out, text, err);
	if (r < 0)
		return r;

	struct proxy_host_secret *item = &out->items[out->count - 1];
	const char *name = item->secret.name;
	r = secret_lookup(name, name, &value, err);
	if (r >= 0 && !*value)
		r = error_set(err, -EINVAL, "%s is empty; set it to the secret's value", name);
	if (r >= 0)
		r = secret_placeholder(spec, name, &item->placeholder, err);
	if (r < 0)
		return r;
	item->value = strdup(value);
	return item->value && strv_env_set(env, name, item->placeholder) >= 0 ? 0 : error_oom(err);
}

int host_secrets_collect(const struct sandbox_spec *spec, struct host_secrets *out,
			 struct strv *env, struct sbx_error *err)
{
	int r = 0;

	STRV_FOREACH(text, &spec->policy->secrets)
		if (r >= 0 && secret_names_host(text))
			r = collect_one(spec, text, out, env, err);
	return r;
}

void host_secrets_clear(struct host_secrets *secrets)
{
	for (size_t i = 0; i < secrets->count; i++) {
		host_secret_clear(&secrets->items[i].secret);
		free(secrets->items[i].placeholder);
		free(secrets->items[i].value);
	}
	free(secrets->items);
	*secrets = (struct host_secrets){ 0 };
}

json_t *host_secrets_to_json(const struct host_secrets *secrets)
{
	_cleanup_json_ json_t *items = json_array();

	for (size_t i = 0; i < secrets->count; i++) {
		const struct proxy_host_secret *item = &secrets->items[i];
		struct endpoint_text host = endpoint_format(&item->secret.host);
		json_t *json = json_pack("[s++,s,o]", item->secret.name, "@", host.text,
					 item->placeholder, json_bytes(item->value));

		if (json_array_append_new(items, json) < 0)
			return NULL;
	}
	return TAKE_PTR(items);
}

int host_secrets_from_json(json_t *json, struct host_secrets *out)
{
	for (size_t i = 0; i < json_array_size(json); i++) {
		const char *text, *placeholder;
		json_t *value;

		if (json_unpack(json_array_get(json, i), "[s,s,o]", &text, &placeholder, &value) <
			    0 ||
		    add_item(out, text, NULL) < 0)
			return -EBADMSG;

		struct proxy_host_secret *item = &out->items[out->count - 1];
		item->placeholder = strdup(placeholder);
		if (!item->placeholder || json_read_bytes(value, &item->value) < 0 || !item->value)
			return -EBADMSG;
	}
	return 0;
}

int host_secrets_write_trust(const struct sandbox_spec *spec, const json_t *reply,
			     const char *authorities, char **ret, struct sbx_error *err)
{
	const char *own = json_string_value(json_object_get(reply, REPLY_AUTHORITY));
	_cleanup_buffer_ struct buffer java = { 0 };

	*ret = NULL;
	if (!own)
		return 0;

	int r = json_read_binary(json_object_get(reply, REPLY_JAVA_STORE), &java);
	if (r < 0)
		return error_errno(err, r, "cannot read the proxy's reply");
	return trust_write(spec, own, authorities, &java, ret, err);
}
