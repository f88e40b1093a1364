/*
 * What each POLICY option does to a draft. A later value replaces an earlier one, and lists grow.
 * Where an untrusted source may only tighten a value, the comparison is here too.
 */
#include "launcher/policy/draft.h"

#include "common/endpoint.h"
#include "common/glob.h"
#include "common/name.h"
#include "common/text.h"
#include "common/units.h"
#include "launcher/policy/environment.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

enum {
	PIDS_LIMIT = 4194304, /* the most that Linux can have */
};

void draft_clear(struct draft *draft)
{
	policy_clear(&draft->policy);
	free(draft->base);
	free(draft->manifest);
	strv_clear(&draft->reads);
	strv_clear(&draft->writes);
	strv_clear(&draft->natives);
	strv_clear(&draft->protect);
	strv_clear(&draft->hide);
}

int draft_finish_source(struct draft *draft, struct sbx_error *err)
{
	if (glob_sources_add(&draft->policy.protect, &draft->protect) < 0 ||
	    glob_sources_add(&draft->policy.hide, &draft->hide) < 0)
		return error_oom(err);
	return 0;
}

static int check_not_empty(const char *value, struct sbx_error *err)
{
	return *value ? 0 : error_set(err, -EINVAL, "the value is empty");
}

int setting_replace(char **field, const char *value, struct sbx_error *err)
{
	int r = check_not_empty(value, err);
	if (r < 0)
		return r;

	char *copy = strdup(value);
	if (!copy)
		return error_oom(err);
	free(*field);
	*field = copy;
	return 0;
}

static int add_text(struct strv *list, const char *value, struct sbx_error *err)
{
	int r = check_not_empty(value, err);
	if (r < 0)
		return r;
	return strv_add_unique(list, value) < 0 ? error_oom(err) : 0;
}

/* The index of @value in @names. */
static int parse_choice(const char *const *names, const char *value, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer choices = { 0 };

	for (int i = 0; names[i]; i++)
		if (streq(names[i], value))
			return i;
	for (int i = 0; names[i]; i++)
		buffer_printf(&choices, "%s%s",
			      i == 0	     ? ""
			      : names[i + 1] ? ", "
					     : " or ",
			      names[i]);
	if (choices.failed)
		return error_oom(err);
	return error_set(err, -EINVAL, "'%s' is not known; use %s", value, choices.data);
}

static int refuse_looser(const char *value, struct sbx_error *err)
{
	return error_set(err, -EPERM,
			 "'%s' is more than the policy allows, and only the command line or the "
			 "config may loosen that",
			 value);
}

int draft_set_base(struct draft *draft, const char *value, struct sbx_error *err)
{
	draft->empty = false;
	return setting_replace(&draft->base, value, err);
}

int draft_set_rev(struct draft *draft, const char *value, struct sbx_error *err)
{
	if (value[0] == '-' || strchr(value, '\n'))
		return error_set(err, -EINVAL, "'%s' is not a revision", value);
	draft->empty = false;
	return setting_replace(&draft->policy.rev, value, err);
}

int draft_set_empty(struct draft *draft, const char *value, struct sbx_error *err)
{
	(void)err;
	draft->empty = streq(value, "true");
	return 0;
}

int draft_set_plugin(struct draft *draft, const char *value, struct sbx_error *err)
{
	int r = plugin_name_check(value, err);

	return r < 0 ? r : setting_replace(&draft->policy.plugin, value, err);
}

int draft_set_git(struct draft *draft, const char *value, struct sbx_error *err)
{
	static const int freedom[] = { [GIT_NONE] = 0, [GIT_READONLY] = 1, [GIT_PRIVATE] = 2 };

	int mode = parse_choice(git_mode_names, value, err);
	if (mode < 0)
		return mode;
	if (draft->untrusted && freedom[mode] > freedom[draft->policy.git])
		return refuse_looser(value, err);
	draft->policy.git = (enum git_mode)mode;
	return 0;
}

/* A repeat is kept: after a "!" it has a meaning. */
static int add_glob(struct strv *list, const char *value, struct sbx_error *err)
{
	int r = glob_check(value, err);
	if (r < 0)
		return r;
	return strv_add(list, value) < 0 ? error_oom(err) : 0;
}

int draft_add_protect(struct draft *draft, const char *value, struct sbx_error *err)
{
	return add_glob(&draft->protect, value, err);
}

int draft_add_hide(struct draft *draft, const char *value, struct sbx_error *err)
{
	return add_glob(&draft->hide, value, err);
}

int draft_add_read(struct draft *draft, const char *value, struct sbx_error *err)
{
	return add_text(&draft->reads, value, err);
}

int draft_add_write(struct draft *draft, const char *value, struct sbx_error *err)
{
	return add_text(&draft->writes, value, err);
}

int draft_set_home(struct draft *draft, const char *value, struct sbx_error *err)
{
	int r = name_check(value, err);

	return r < 0 ? r : setting_replace(&draft->policy.home, value, err);
}

int draft_set_nested(struct draft *draft, const char *value, struct sbx_error *err)
{
	(void)err;
	draft->policy.nested = streq(value, "true");
	return 0;
}

int draft_add_native(struct draft *draft, const char *value, struct sbx_error *err)
{
	return add_text(&draft->natives, value, err);
}

int draft_set_net(struct draft *draft, const char *value, struct sbx_error *err)
{
	int mode = parse_choice(net_mode_names, value, err);
	if (mode < 0)
		return mode;
	if (draft->untrusted && mode == NET_HOST && draft->policy.net != NET_HOST)
		return refuse_looser(value, err);
	draft->policy.net = (enum net_mode)mode;
	return 0;
}

int draft_add_host(struct draft *draft, const char *value, struct sbx_error *err)
{
	struct host_rule rule;

	int r = host_rule_parse(value, &rule, err);
	if (r < 0)
		return r;

	struct endpoint_text canonical = host_rule_format(&rule);
	if (draft->untrusted && strv_add_unique(&draft->policy.granted_hosts, canonical.text) < 0)
		return error_oom(err);
	return add_text(&draft->policy.allow_hosts, canonical.text, err);
}

/* LISTENING[:REACHED] */
static int parse_ports(const char *value, uint16_t *ret_listening, uint16_t *ret_reached,
		       struct sbx_error *err)
{
	size_t size = strcspn(value, ":");
	_cleanup_free_ char *first = strndup(value, size);

	if (!first)
		return error_oom(err);
	int r = parse_port(first, ret_listening, err);
	return r < 0 ? r : parse_port(value[size] ? value + size + 1 : first, ret_reached, err);
}

static int add_pair(struct port_pair **pairs, size_t *count, struct port_pair pair,
		    struct sbx_error *err)
{
	for (size_t i = 0; i < *count; i++)
		if ((*pairs)[i].host == pair.host && (*pairs)[i].sandbox == pair.sandbox)
			return 0;
	if (array_grow(pairs, *count, sizeof(pair)) < 0)
		return error_oom(err);
	(*pairs)[(*count)++] = pair;
	return 0;
}

int draft_add_publish(struct draft *draft, const char *value, struct sbx_error *err)
{
	struct port_pair pair;

	int r = parse_ports(value, &pair.host, &pair.sandbox, err);
	if (r < 0)
		return r;
	return add_pair(&draft->policy.publishes, &draft->policy.publish_count, pair, err);
}

int draft_add_forward(struct draft *draft, const char *value, struct sbx_error *err)
{
	struct port_pair pair;

	int r = parse_ports(value, &pair.sandbox, &pair.host, err);
	if (r < 0)
		return r;
	return add_pair(&draft->policy.forwards, &draft->policy.forward_count, pair, err);
}

int draft_set_enforce(struct draft *draft, const char *value, struct sbx_error *err)
{
	int index = parse_choice(enforcement_names + ENFORCE_FS, value, err);
	if (index < 0)
		return index;
	draft->policy.enforce = (enum enforcement)(ENFORCE_FS + index);
	draft->policy.enforce_given = true;
	return 0;
}

int draft_add_env(struct draft *draft, const char *value, struct sbx_error *err)
{
	return environment_set(ENVIRONMENT_OF(&draft->policy), value, err);
}

int draft_add_reference(struct draft *draft, const char *value, struct sbx_error *err)
{
	return environment_refer(ENVIRONMENT_OF(&draft->policy), value, draft->untrusted, err);
}

int draft_add_secret(struct draft *draft, const char *value, struct sbx_error *err)
{
	if (strchr(value, '='))
		return error_set(err, -EINVAL,
				 "give the name of a secret in the plugin's grants, not a value");

	int r = env_name_check(value, err);
	return r < 0 ? r : add_text(&draft->policy.secrets, value, err);
}

typedef int parse_fn(const char *text, uint64_t *ret, struct sbx_error *err);

static int set_limit(const struct draft *draft, uint64_t *limit, parse_fn *parse, const char *value,
		     struct sbx_error *err)
{
	uint64_t amount;

	int r = parse(value, &amount, err);
	if (r < 0)
		return r;
	if (amount == 0)
		return error_set(err, -EINVAL,
				 "a limit must be more than 0; leave it out for none");
	if (draft->untrusted && *limit != 0 && amount > *limit)
		return refuse_looser(value, err);
	*limit = amount;
	return 0;
}

static int parse_pids(const char *text, uint64_t *ret, struct sbx_error *err)
{
	return parse_count(text, 1, PIDS_LIMIT, ret, err);
}

int draft_set_memory(struct draft *draft, const char *value, struct sbx_error *err)
{
	return set_limit(draft, &draft->policy.limits.memory_bytes, parse_size, value, err);
}

int draft_set_pids(struct draft *draft, const char *value, struct sbx_error *err)
{
	return set_limit(draft, &draft->policy.limits.pids, parse_pids, value, err);
}

int draft_set_cpu_time(struct draft *draft, const char *value, struct sbx_error *err)
{
	return set_limit(draft, &draft->policy.limits.cpu_ms, parse_duration, value, err);
}

int draft_set_disk(struct draft *draft, const char *value, struct sbx_error *err)
{
	return set_limit(draft, &draft->policy.limits.disk_bytes, parse_size, value, err);
}

int draft_set_provider(struct draft *draft, const char *value, struct sbx_error *err)
{
	int kind = parse_choice(provider_names, value, err);
	if (kind < 0)
		return kind;
	draft->policy.provider = (enum provider_kind)kind;
	return 0;
}

/* The reference goes on an engine's command line, where it must not read as an option. */
int draft_set_image(struct draft *draft, const char *value, struct sbx_error *err)
{
	if (strspn(value, ALPHANUMERIC) == 0 || value[strspn(value, ALPHANUMERIC "._-/:@+")])
		return error_set(err, -EINVAL, "'%s' is not an image reference, such as debian:12",
				 value);
	return setting_replace(&draft->policy.image, value, err);
}

/* These two choose sources, so policy_resolve() acts on them before the settings beside them. */

int draft_check_profile(struct draft *draft, const char *value, struct sbx_error *err)
{
	(void)draft;
	return name_check(value, err);
}

int draft_check_config(struct draft *draft, const char *value, struct sbx_error *err)
{
	(void)draft;
	return check_not_empty(value, err);
}

int draft_set_manifest(struct draft *draft, const char *value, struct sbx_error *err)
{
	return setting_replace(&draft->manifest, value, err);
}
