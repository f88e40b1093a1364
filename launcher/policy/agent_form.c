/* What the "agent" of a profile may hold. */
#include "common/name.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/policy/agent.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/options.h"

typedef int check_fn(const json_t *value, struct sbx_error *err);

/* A row of a table that ends with a NULL key. */
struct member {
	const char *key;
	check_fn *check;
	bool is_list; /* of what @check accepts */
	bool required;
};

static int check_member(const struct member *member, const json_t *value, struct sbx_error *err)
{
	if (!value)
		return member->required ? error_set(err, -EINVAL, "it is missing") : 0;
	if (!member->is_list)
		return member->check(value, err);

	int r = document_check_list(value, err);
	for (size_t i = 0; r >= 0 && i < json_array_size(value); i++)
		r = member->check(json_array_get(value, i), err);
	return r;
}

static int check_members(const struct member *members, const json_t *object, struct sbx_error *err)
{
	_cleanup_strv_ struct strv keys = { 0 };

	for (const struct member *member = members; member->key; member++)
		strv_add(&keys, member->key);

	int r = keys.failed ? error_oom(err)
			    : document_check_object(object, strv_items(&keys), err);
	for (const struct member *member = members; r >= 0 && member->key; member++) {
		r = check_member(member, json_object_get(object, member->key), err);
		if (r < 0)
			return error_prefix(err, r, "%s", member->key);
	}
	return r;
}

static int check_text(const json_t *value, struct sbx_error *err)
{
	return json_string_length(value) > 0
		       ? 0
		       : error_set(err, -EINVAL, "expected a string that is not empty");
}

static int check_object(const json_t *value, struct sbx_error *err)
{
	return document_check_object(value, NULL, err);
}

static int check_in_home(const json_t *value, struct sbx_error *err)
{
	const char *path = json_string_value(value);
	_cleanup_free_ char *normal = NULL;

	int r = check_text(value, err);
	if (r < 0)
		return r;
	r = path_normalize(path, &normal);
	if (r == -ENOMEM)
		return error_oom(err);
	if (r < 0 || strchr("/~", *path) || !streq(path, normal))
		return error_set(err, -EINVAL, "'%s' is not a plain path from the home, like .a/b",
				 path);
	return 0;
}

static int check_on_host(const json_t *value, struct sbx_error *err)
{
	int r = check_text(value, err);

	if (r >= 0 && !strchr("/~$", *json_string_value(value)))
		return error_set(err, -EINVAL, "'%s' does not start with /, ~ or a $VARIABLE",
				 json_string_value(value));
	return r;
}

static int check_option(const char *key, const json_t *value, struct sbx_error *err)
{
	int r = check_text(value, err);

	return r < 0 ? r : value_check(option_by_key(key)->value, json_string_value(value), err);
}

static int check_host(const json_t *value, struct sbx_error *err)
{
	return check_option("allow_host", value, err);
}

static int check_key(const json_t *value, struct sbx_error *err)
{
	int r = check_option("secret", value, err);

	if (r >= 0 && !strchr(json_string_value(value), '@'))
		return error_set(err, -EINVAL, "'%s' is not NAME@HOST", json_string_value(value));
	return r;
}

static int check_variable(const char *name, const json_t *value, void *unused,
			  struct sbx_error *err)
{
	(void)name, (void)unused;
	return check_text(value, err);
}

static int check_variables(const json_t *value, struct sbx_error *err)
{
	return document_visit_named(value, env_name_check, check_variable, NULL, err);
}

static int check_format(const json_t *value, struct sbx_error *err)
{
	const char *format = json_string_value(value);

	return format && (streq(format, "json") || streq(format, "toml"))
		       ? 0
		       : error_set(err, -EINVAL, "expected \"json\" or \"toml\"");
}

static int check_rule(const json_t *rule, struct sbx_error *err)
{
	bool copies = json_object_get(rule, "copy");
	bool is_plain_copy = copies && !json_object_get(rule, "format");
	const struct member members[] = {
		{ "from", check_on_host, .is_list = true, .required = copies },
		{ "to", check_in_home, .required = true },
		{ "copy", check_text, .is_list = true },
		/* The table ends here for a rule that reads no file. */
		{ is_plain_copy ? NULL : "format", check_format, .required = true },
		{ "keep", check_text, .is_list = true },
		{ "drop", check_text, .is_list = true },
		{ "secret", check_text, .is_list = true },
		{ "defaults", .check = check_object },
		{ "with_key", .check = check_object },
		{ "as_root", .check = check_object },
		{ 0 },
	};

	return check_members(members, rule, err);
}

static int check_login(const json_t *login, struct sbx_error *err)
{
	static const struct member members[] = {
		{ "files", check_in_home, .is_list = true, .required = true },
		{ "arguments", check_text, .is_list = true },
		{ "allow_host", check_host, .is_list = true },
		{ "refuse", check_text, .is_list = true },
		{ "env", .check = check_variables },
		{ 0 },
	};

	return check_members(members, login, err);
}

void agent_directories(const json_t *agent, struct strv *out)
{
	const json_t *rules = json_object_get(agent, "settings");
	_cleanup_strv_ struct strv all = { 0 };

	out->failed |= json_read_bytes_list(json_object_get(agent, "conversations"), &all) < 0;
	for (size_t i = 0; i < json_array_size(rules); i++)
		if (json_object_get(json_array_get(rules, i), "copy"))
			strv_add(&all, agent_text(json_array_get(rules, i), "to"));
	strv_sort(&all);
	STRV_FOREACH(directory, &all)
		if (!path_below_any(directory, out))
			strv_add(out, directory);
	out->failed |= all.failed;
}

/* Only those directories are sure to be the sandbox's own, whatever home it has. */
static int check_files_have_directories(const json_t *agent, struct sbx_error *err)
{
	const json_t *rules = json_object_get(agent, "settings");
	_cleanup_strv_ struct strv directories = { 0 }, files = { 0 };

	agent_directories(agent, &directories);
	files.failed |= json_read_bytes_list(agent_login_member(agent, "files"), &files) < 0;
	for (size_t i = 0; i < json_array_size(rules); i++)
		if (!json_object_get(json_array_get(rules, i), "copy"))
			strv_add(&files, agent_text(json_array_get(rules, i), "to"));
	if (directories.failed || files.failed)
		return error_oom(err);

	STRV_FOREACH(file, &files)
		if (!path_below_any(file, &directories) || strv_contains(&directories, file))
			return error_set(err, -EINVAL,
					 "'%s' lies in none of the agent's directories; add its "
					 "directory to conversations",
					 file);
	return 0;
}

int agent_check(const json_t *agent, struct sbx_error *err)
{
	static const struct member members[] = {
		{ "program", check_text, .required = true },
		{ "install", .check = check_text },
		{ "keys", check_key, .is_list = true },
		{ "probes", check_host, .is_list = true },
		{ "env", .check = check_variables },
		{ "login", .check = check_login },
		{ "conversations", check_in_home, .is_list = true },
		{ "settings", check_rule, .is_list = true },
		{ 0 },
	};

	int r = check_members(members, agent, err);
	if (r >= 0)
		r = check_files_have_directories(agent, err);
	return r < 0 ? error_prefix(err, r, "agent") : 0;
}

int agent_check_stored(const json_t *agent, struct sbx_error *err)
{
	_cleanup_json_ json_t *written = json_deep_copy(agent);
	const char *name = agent_text(agent, "name");

	if (!written)
		return error_oom(err);
	json_object_del(written, "name");
	json_object_del(written, "key");
	json_object_del(written, "shares_login");

	int r = name_check(name ? name : "", err);
	return r < 0 ? r : agent_check(written, err);
}
