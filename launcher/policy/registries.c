/*
 * A rule names a file of settings, or else stands for the environment, and lists the keys that
 * matter. Those keys alone are copied into the sandbox, in the same form, so the tool inside weighs
 * them against each other and against the project's as it does outside. Whatever no rule lists
 * stays out, so a credential under a key that we have never heard of does too.
 */
#include "launcher/policy/registries.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "common/endpoint.h"
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/path.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/options.h"
#include "launcher/policy/registry_address.h"
#include "launcher/policy/tool_format.h"

static const char *const rule_lists[] = { "from", "addresses", "keep", NULL };
static const char *const rule_keys[] = {
	"from", "to", "format", "addresses", "keep", "separators", NULL,
};

struct selection {
	const json_t *rule;
	struct buffer path; /* the keys that lead to the value at hand, between slashes */
	struct strv *hosts;
};

static const char *rule_text(const json_t *rule, const char *key)
{
	const char *text = json_string_value(json_object_get(rule, key));

	return text ? text : "";
}

static bool rule_lists_path(const struct selection *selection, const char *list)
{
	const json_t *globs = json_object_get(selection->rule, list);

	for (size_t i = 0; i < json_array_size(globs); i++)
		if (fnmatch(json_string_value(json_array_get(globs, i)), selection->path.data,
			    FNM_PATHNAME) == 0)
			return true;
	return false;
}

/* A value may be several addresses, between blanks or the rule's separators. */
static int clean_text(struct selection *selection, const char *text, json_t **ret,
		      struct sbx_error *err)
{
	_cleanup_free_ char *between =
		text_format(" \t\r\n%s", rule_text(selection->rule, "separators"));
	_cleanup_buffer_ struct buffer clean = { 0 };
	bool is_address = rule_lists_path(selection, "addresses");

	if (!between || buffer_append(&clean, "", 0) < 0)
		return error_oom(err);
	while (*text) {
		size_t size = strcspn(text, between), gap = strspn(text + size, between);
		_cleanup_free_ char *word = strndup(text, size);

		if (!word)
			return error_oom(err);
		int r = is_address ? address_follow(word, &clean, selection->hosts, err)
				   : address_strip(word, &clean);
		if (r < 0 && r != -ENOMEM)
			return error_prefix(err, r, "%s", selection->path.data);
		if (r < 0 || buffer_append(&clean, text + size, gap) < 0)
			return error_oom(err);
		text += size + gap;
	}
	*ret = json_text(clean.data);
	return *ret ? 0 : error_oom(err);
}

static int select_value(struct selection *selection, json_t *value, json_t **ret,
			struct sbx_error *err);

/* Adds to the object @out, under @key, or to the list @out, what is selected of @value. */
static int select_member(struct selection *selection, const char *key, json_t *value, json_t *out,
			 struct sbx_error *err)
{
	size_t size = selection->path.size;
	_cleanup_buffer_ struct buffer address = { 0 };
	_cleanup_json_ json_t *kept = NULL;
	bool key_is_url = key && strchr(key, '/');

	if (key && path_append(&selection->path, key_is_url ? "URL" : key) < 0)
		return error_oom(err);
	int r = select_value(selection, value, &kept, err);
	buffer_truncate(&selection->path, size);
	if (r >= 0 && kept && key_is_url)
		r = address_follow(key, &address, selection->hosts, err);
	if (r < 0 || !kept)
		return r;
	r = key ? json_object_set_nocheck(out, key_is_url ? address.data : key, kept)
		: json_array_append(out, kept);
	return r < 0 ? error_oom(err) : 0;
}

/* Leaves *@ret alone if the rule lists nothing of @value. The items of a list share its path. */
static int select_value(struct selection *selection, json_t *value, json_t **ret,
			struct sbx_error *err)
{
	const char *key;
	json_t *member;
	int r = 0;

	if (!json_is_object(value) && !json_is_array(value)) {
		if (!rule_lists_path(selection, "addresses") && !rule_lists_path(selection, "keep"))
			return 0;
		if (json_is_boolean(value))
			*ret = value;
		return json_is_string(value)
			       ? clean_text(selection, json_string_value(value), ret, err)
			       : 0;
	}

	_cleanup_json_ json_t *out = json_is_object(value) ? json_object() : json_array();
	for (size_t i = 0; r >= 0 && i < json_array_size(value); i++)
		r = select_member(selection, NULL, json_array_get(value, i), out, err);
	json_object_foreach(value, key, member)
		if (r >= 0 && *key)
			r = select_member(selection, key, member, out, err);
	if (r >= 0 && json_object_size(out) + json_array_size(out) > 0)
		*ret = TAKE_PTR(out);
	return r;
}

/* npm reads its variables in either case, so one that the options set hides both spellings. */
static bool policy_sets(const struct policy *policy, size_t own_count, const char *name)
{
	size_t size = strlen(name);

	for (size_t i = 0; i < own_count; i++)
		if (strncasecmp(policy->env.items[i], name, size) == 0 &&
		    policy->env.items[i][size] == '=')
			return true;
	for (size_t i = 0; i < policy->reference_count; i++)
		if (strcasecmp(policy->references[i].dest, name) == 0)
			return true;
	return false;
}

static int follow_variables(struct selection *selection, struct policy *policy,
			    struct sbx_error *err)
{
	size_t own_count = policy->env.count;

	for (char **variable = environ; variable && *variable; variable++) {
		size_t size = strcspn(*variable, "=");
		_cleanup_json_ json_t *clean = NULL;

		buffer_truncate(&selection->path, 0);
		if (buffer_append(&selection->path, *variable, size) < 0)
			return error_oom(err);

		const char *name = selection->path.data;
		if (!(*variable)[size] || env_name_check(name, NULL) < 0 ||
		    (!rule_lists_path(selection, "addresses") &&
		     !rule_lists_path(selection, "keep")) ||
		    policy_sets(policy, own_count, name))
			continue;

		int r = clean_text(selection, *variable + size + 1, &clean, err);
		if (r < 0)
			return error_prefix(err, r, "your environment");
		if (strv_env_set(&policy->env, name, json_string_value(clean)) < 0)
			return error_oom(err);
	}
	return 0;
}

/* Leaves @out empty if there is no such file, or if it could have come with the project. */
static int read_own_file(const char *path, const char *base, struct buffer *out,
			 struct sbx_error *err)
{
	_cleanup_route_ struct route route = { 0 };
	struct stat status;

	if (stat(path, &status) < 0)
		return errno == ENOENT || errno == ENOTDIR
			       ? 0
			       : error_errno(err, negative_errno(), "cannot look at it");

	int r = route_trace(path, &route, err);
	if (r < 0 || !S_ISREG(status.st_mode) || (base && route_is_exposed_to(&route, base)))
		return r;
	r = read_file_at(AT_FDCWD, path, DOCUMENT_SIZE_LIMIT, out);
	return r < 0 ? error_errno(err, r, "cannot read it") : 0;
}

static int follow_file(struct selection *selection, const char *path, struct policy *policy,
		       struct sbx_error *err)
{
	const struct tool_format *format = tool_format_find(rule_text(selection->rule, "format"));
	_cleanup_buffer_ struct buffer text = { 0 }, copy = { 0 };
	_cleanup_json_ json_t *settings = json_object(), *kept = NULL;

	int r = settings ? read_own_file(path, policy->base, &text, err) : error_oom(err);
	if (r >= 0 && text.size > 0)
		r = format->read(text.data, text.size, settings, err);
	if (r >= 0)
		r = select_value(selection, settings, &kept, err);
	if (r < 0 || !kept)
		return r;

	format->write(kept, &copy);
	if (copy.failed ||
	    strv_env_set(&policy->home_files, rule_text(selection->rule, "to"), copy.data) < 0)
		return error_oom(err);
	return 0;
}

static int follow_rule(struct selection *selection, struct policy *policy, struct sbx_error *err)
{
	_cleanup_free_ char *path = NULL;

	buffer_truncate(&selection->path, 0);
	if (!json_object_get(selection->rule, "from"))
		return follow_variables(selection, policy, err);

	int r = tool_settings_find(json_object_get(selection->rule, "from"), &path, err);
	if (r < 0 || !path)
		return r;
	r = follow_file(selection, path, policy, err);
	return r < 0 ? error_prefix(err, r, "%s", path) : 0;
}

/* Inside, localhost is the sandbox's own, so a registry there is forwarded. */
static int allow_registry(const char *host, struct policy *policy, struct sbx_error *err)
{
	const char *port = strrchr(host, ':') + 1;
	bool is_local = text_after(host, "localhost:") || text_after(host, "127.0.0.1:");
	const struct option_use use = {
		.option = option_by_key(is_local ? "forward" : "allow_host"),
		.value = is_local ? port : host,
		.policy = policy,
	};

	/* Maven's stock settings block plain HTTP with a mirror at this address. */
	return text_after(host, "0.0.0.0:") ? 0 : option_apply(&use, err);
}

int registries_follow(const json_t *rules, bool allow, struct policy *policy, struct sbx_error *err)
{
	_cleanup_strv_ struct strv hosts = { 0 };
	struct selection selection = { .hosts = &hosts };
	int r = 0;

	for (size_t i = 0; r >= 0 && i < json_array_size(rules); i++) {
		selection.rule = json_array_get(rules, i);
		r = follow_rule(&selection, policy, err);
	}
	buffer_clear(&selection.path);
	STRV_FOREACH(host, &hosts)
		if (r >= 0 && allow)
			r = allow_registry(host, policy, err);
	if (r >= 0 || r == -ENOMEM)
		return r;
	/* As for a bad config, -ENOEXEC tells a server that the request is not at fault. */
	return error_prefix(err, -ENOEXEC,
			    "cannot tell which registry you use; mend this, or use --allow-host in "
			    "place of the profile");
}

static int check_rule(const json_t *rule, struct sbx_error *err)
{
	int r = document_check_object(rule, rule_keys, err);

	for (const char *const *key = rule_lists; r >= 0 && *key; key++)
		if (json_object_get(rule, *key))
			r = document_check_strings(json_object_get(rule, *key), err);
	if (r >= 0 && json_object_get(rule, "from") &&
	    (!tool_format_find(rule_text(rule, "format")) || !*rule_text(rule, "to")))
		return error_set(err, -EINVAL, "'from' needs 'to' and a known 'format'");
	return r;
}

int registries_check(const json_t *rules, struct sbx_error *err)
{
	int r = document_check_list(rules, err);

	for (size_t i = 0; r >= 0 && i < json_array_size(rules); i++)
		r = check_rule(json_array_get(rules, i), err);
	return r < 0 ? error_prefix(err, r, "registries") : 0;
}
