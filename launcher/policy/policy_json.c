/* A policy as JSON, and back. One table of fields serves both ways. */
#include <stddef.h>

#include "common/name.h"
#include "common/text.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/policy.h"

struct field;

/* @at is the field's place in the policy. A reader returns 0, -EBADMSG or -ENOMEM. */
struct codec {
	json_t *(*write)(const void *at, const struct field *field);
	int (*read)(const json_t *json, void *at, const struct field *field);
};

struct field {
	const char *key;
	const struct codec *codec;
	size_t offset;
	size_t count_offset;	  /* of an array's length */
	const char *const *names; /* of an enum's values */
	bool optional;		  /* it only adds a right, so it may be missing */
};

static size_t *count_of(const void *at, const struct field *field)
{
	return (size_t *)((const char *)at - field->offset + field->count_offset);
}

/* Adds @value to *@container, as jansson's *_new() do. A failure leaves NULL there. */
static void put(json_t **container, const char *key, json_t *value)
{
	if ((key ? json_object_set_new(*container, key, value)
		 : json_array_append_new(*container, value)) < 0)
		json_decref(TAKE_PTR(*container));
}

static json_t *write_text(const void *at, const struct field *field)
{
	(void)field;
	return json_bytes(*(char *const *)at);
}

static int read_text(const json_t *json, void *at, const struct field *field)
{
	(void)field;
	return json_read_bytes(json, at);
}

static json_t *write_list(const void *at, const struct field *field)
{
	(void)field;
	return json_bytes_list(at);
}

static int read_list(const json_t *json, void *at, const struct field *field)
{
	(void)field;
	return json_read_bytes_list(json, at);
}

static json_t *write_flag(const void *at, const struct field *field)
{
	(void)field;
	return json_boolean(*(const bool *)at);
}

static int read_flag(const json_t *json, void *at, const struct field *field)
{
	(void)field;
	*(bool *)at = json_is_true(json);
	return json_is_boolean(json) ? 0 : -EBADMSG;
}

_Static_assert(sizeof(enum git_mode) == sizeof(unsigned), "enums are reached as unsigned");

static json_t *write_choice(const void *at, const struct field *field)
{
	return json_string(field->names[*(const unsigned *)at]);
}

static int read_choice(const json_t *json, void *at, const struct field *field)
{
	for (unsigned i = 0; json_is_string(json) && field->names[i]; i++) {
		if (streq(field->names[i], json_string_value(json))) {
			*(unsigned *)at = i;
			return 0;
		}
	}
	return -EBADMSG;
}

static json_t *write_limit(const void *at, const struct field *field)
{
	uint64_t limit = *(const uint64_t *)at;

	(void)field;
	return limit ? json_integer((json_int_t)limit) : json_null();
}

static int read_limit(const json_t *json, void *at, const struct field *field)
{
	json_int_t limit = json_integer_value(json);

	(void)field;
	*(uint64_t *)at = (uint64_t)limit;
	return limit > 0 || json_is_null(json) ? 0 : -EBADMSG;
}

static json_t *write_globs(const void *at, const struct field *field)
{
	const struct glob_sources *sources = at;
	json_t *json = json_array();

	(void)field;
	for (size_t i = 0; i < sources->count; i++)
		put(&json, NULL, json_bytes_list(&sources->lists[i]));
	return json;
}

static int read_globs(const json_t *json, void *at, const struct field *field)
{
	int r = json_is_array(json) ? 0 : -EBADMSG;

	(void)field;
	for (size_t i = 0; r >= 0 && i < json_array_size(json); i++) {
		_cleanup_strv_ struct strv list = { 0 };

		r = json_read_bytes_list(json_array_get(json, i), &list);
		if (r >= 0)
			r = glob_sources_add(at, &list);
	}
	return r;
}

static json_t *write_reads(const void *at, const struct field *field)
{
	const struct read_path *reads = *(struct read_path *const *)at;
	json_t *json = json_array();

	for (size_t i = 0; i < *count_of(at, field); i++)
		put(&json, NULL,
		    json_pack("{s:o,s:o}", "source", json_bytes(reads[i].source), "dest",
			      json_bytes(reads[i].dest)));
	return json;
}

static int read_reads(const json_t *json, void *at, const struct field *field)
{
	struct read_path **reads = at;
	size_t *count = count_of(at, field);
	int r = json_is_array(json) ? 0 : -EBADMSG;

	for (size_t i = 0; r >= 0 && i < json_array_size(json); i++) {
		const json_t *entry = json_array_get(json, i);

		if (array_grow(reads, *count, sizeof(**reads)) < 0)
			return -ENOMEM;
		struct read_path *path = &(*reads)[(*count)++];
		*path = (struct read_path){ 0 };
		r = json_read_bytes(json_object_get(entry, "source"), &path->source);
		if (r >= 0)
			r = json_read_bytes(json_object_get(entry, "dest"), &path->dest);
		if (r >= 0 && (!path->source || !path->dest))
			r = -EBADMSG;
	}
	return r;
}

static json_t *write_ports(const void *at, const struct field *field)
{
	const struct port_pair *pairs = *(struct port_pair *const *)at;
	json_t *json = json_array();

	for (size_t i = 0; i < *count_of(at, field); i++)
		put(&json, NULL,
		    json_pack("{s:i,s:i}", "host", pairs[i].host, "sandbox", pairs[i].sandbox));
	return json;
}

static int read_ports(const json_t *json, void *at, const struct field *field)
{
	struct port_pair **pairs = at;
	size_t *count = count_of(at, field);

	for (size_t i = 0; i < json_array_size(json); i++) {
		const json_t *entry = json_array_get(json, i);
		json_int_t host = json_integer_value(json_object_get(entry, "host"));
		json_int_t sandbox = json_integer_value(json_object_get(entry, "sandbox"));

		if (host < 1 || host > UINT16_MAX || sandbox < 1 || sandbox > UINT16_MAX)
			return -EBADMSG;
		if (array_grow(pairs, *count, sizeof(**pairs)) < 0)
			return -ENOMEM;
		(*pairs)[(*count)++] = (struct port_pair){ (uint16_t)host, (uint16_t)sandbox };
	}
	return json_is_array(json) ? 0 : -EBADMSG;
}

static json_t *write_literals(const void *at, const struct field *field)
{
	json_t *json = json_object();

	(void)field;
	STRV_FOREACH(assignment, (const struct strv *)at) {
		size_t size = strcspn(assignment, "=");
		_cleanup_free_ char *name = strndup(assignment, size);

		put(&json, name ? name : "", name ? json_bytes(assignment + size + 1) : NULL);
	}
	return json;
}

static int read_literals(const json_t *json, void *at, const struct field *field)
{
	const char *name;
	json_t *member;

	(void)field;
	json_object_foreach((json_t *)json, name, member) {
		_cleanup_free_ char *value = NULL;

		int r = json_read_bytes(member, &value);
		if (r < 0)
			return r;
		if (!value || env_name_check(name, NULL) < 0)
			return -EBADMSG;
		if (strv_addf(at, "%s=%s", name, value) < 0)
			return -ENOMEM;
	}
	return json_is_object(json) ? 0 : -EBADMSG;
}

static json_t *write_references(const void *at, const struct field *field)
{
	const struct env_reference *references = *(struct env_reference *const *)at;
	json_t *json = json_object();

	for (size_t i = 0; i < *count_of(at, field); i++)
		put(&json, references[i].dest,
		    json_pack("{s:s,s:b}", "source", references[i].source, "needs_grant",
			      references[i].needs_grant));
	return json;
}

static int read_references(const json_t *json, void *at, const struct field *field)
{
	struct env_reference **references = at;
	size_t *count = count_of(at, field);
	const char *name;
	json_t *member;

	json_object_foreach((json_t *)json, name, member) {
		const char *source = json_string_value(json_object_get(member, "source"));
		const json_t *needs_grant = json_object_get(member, "needs_grant");

		if (!source || !json_is_boolean(needs_grant))
			return -EBADMSG;
		if (array_grow(references, *count, sizeof(**references)) < 0)
			return -ENOMEM;
		struct env_reference *added = &(*references)[(*count)++];
		*added = (struct env_reference){ strdup(name), strdup(source),
						 json_is_true(needs_grant) };
		if (!added->dest || !added->source)
			return -ENOMEM;
	}
	return json_is_object(json) ? 0 : -EBADMSG;
}

static const struct codec text_codec = { write_text, read_text };
static const struct codec list_codec = { write_list, read_list };
static const struct codec flag_codec = { write_flag, read_flag };
static const struct codec choice_codec = { write_choice, read_choice };
static const struct codec limit_codec = { write_limit, read_limit };
static const struct codec globs_codec = { write_globs, read_globs };
static const struct codec paths_codec = { write_reads, read_reads };
static const struct codec ports_codec = { write_ports, read_ports };
static const struct codec literals_codec = { write_literals, read_literals };
static const struct codec sources_codec = { write_references, read_references };

#define AT(member) .offset = offsetof(struct policy, member)
#define COUNT(member) .count_offset = offsetof(struct policy, member)

static const struct field fields[] = {
	{ "base_kind", &choice_codec, AT(base_kind), .names = base_kind_names },
	{ "base", &text_codec, AT(base) },
	{ "rev", &text_codec, AT(rev) },
	{ "plugin", &text_codec, AT(plugin) },
	{ "git", &choice_codec, AT(git), .names = git_mode_names },
	{ "protect", &globs_codec, AT(protect) },
	{ "hide", &globs_codec, AT(hide) },
	{ "read", &paths_codec, AT(reads), COUNT(read_count) },
	{ "write", &list_codec, AT(writes) },
	{ "write_aliases", &list_codec, AT(write_aliases), .optional = true },
	{ "home", &text_codec, AT(home) },
	{ "nested", &flag_codec, AT(nested) },
	{ "native", &list_codec, AT(natives) },
	{ "net", &choice_codec, AT(net), .names = net_mode_names },
	{ "allow_host", &list_codec, AT(allow_hosts) },
	{ "granted_hosts", &list_codec, AT(granted_hosts) },
	{ "publish", &ports_codec, AT(publishes), COUNT(publish_count) },
	{ "forward", &ports_codec, AT(forwards), COUNT(forward_count) },
	{ "enforce", &choice_codec, AT(enforce), .names = enforcement_names },
	{ "enforce_given", &flag_codec, AT(enforce_given) },
	{ "env", &literals_codec, AT(env) },
	{ "pass_env", &sources_codec, AT(references), COUNT(reference_count) },
	{ "secret", &list_codec, AT(secrets) },
	{ "memory", &limit_codec, AT(limits.memory_bytes) },
	{ "pids", &limit_codec, AT(limits.pids) },
	{ "cpu_time_ms", &limit_codec, AT(limits.cpu_ms) },
	{ "disk", &limit_codec, AT(limits.disk_bytes) },
	{ "provider", &choice_codec, AT(provider), .names = provider_names },
	{ "image", &text_codec, AT(image) },
	{ "container_engine", &list_codec, AT(container_engine) },
	{ "config", &text_codec, AT(config_path) },
	{ "piped_grants", &text_codec, AT(piped_grants), .optional = true },
};

json_t *policy_to_json(const struct policy *policy)
{
	json_t *json = json_object();

	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++)
		put(&json, field->key,
		    field->codec->write((const char *)policy + field->offset, field));
	return json;
}

static bool policy_is_whole(const struct policy *policy)
{
	return policy->plugin && policy->config_path &&
	       (policy->base_kind == BASE_EMPTY) == !policy->base &&
	       (policy->base_kind == BASE_REVISION) == !!policy->rev &&
	       (policy->provider != PROVIDER_CONTAINER || policy->image);
}

int policy_from_json(const json_t *json, struct policy **ret, struct sbx_error *err)
{
	_cleanup_(policy_freep) struct policy *policy = calloc(1, sizeof(*policy));

	if (!policy)
		return error_oom(err);
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		const json_t *value = json_object_get(json, field->key);

		if (!value && field->optional)
			continue;

		/* A rule that has gone missing must not read as no rule. */
		int r = value ? field->codec->read(value, (char *)policy + field->offset, field)
			      : -EBADMSG;
		if (r == -ENOMEM)
			return error_oom(err);
		if (r < 0)
			return error_set(err, r, "the stored policy has no valid '%s'", field->key);
	}
	if (!policy_is_whole(policy))
		return error_set(err, -EBADMSG, "the stored policy is incomplete");

	/* Both become parts of a path in the state directory. */
	if (plugin_name_check(policy->plugin, NULL) < 0 ||
	    (policy->home && name_check(policy->home, NULL) < 0))
		return error_set(err, -EBADMSG,
				 "the stored policy has no valid 'plugin' or 'home'");
	*ret = TAKE_PTR(policy);
	return 0;
}
