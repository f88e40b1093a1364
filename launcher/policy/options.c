/* The table of options, the functions of the few rows that need one, and lookups. */
#include "launcher/policy/options.h"

#include "common/endpoint.h"
#include "common/text.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/secrets.h"
#include "profiles/shipped.h"

static struct field_ref field_of(const struct option_use *use)
{
	return option_field(use->option, use->policy ? (void *)use->policy : use->command);
}

static int refuse_looser(const struct option_use *use, struct sbx_error *err)
{
	return error_set(err, -EPERM,
			 "'%s' is more than the policy allows, and only the command line or the "
			 "config may loosen that",
			 use->value);
}

static int refuse_choice(const char *value, const char *const *names, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer known = { 0 };

	buffer_append_string(&known, names[0]);
	for (size_t i = 1; names[i]; i++)
		buffer_printf(&known, "%s%s", names[i + 1] ? ", " : " or ", names[i]);
	if (known.failed)
		return error_oom(err);
	return error_set(err, -EINVAL, "'%s' is not known; use %s", value, known.data);
}

static int set_choice(const struct option_use *use, struct sbx_error *err)
{
	const struct option_row *option = use->option;
	const int *freedom = option->freedom;
	unsigned *field = field_of(use).at;
	int choice = text_index(use->value, option->choices);

	if (choice < option->first_choice)
		return refuse_choice(use->value, option->choices + option->first_choice, err);
	if (use->untrusted && (freedom ? freedom[choice] > freedom[*field] : choice > (int)*field))
		return refuse_looser(use, err);
	*field = (unsigned)choice;
	return 0;
}

static int set_amount(const struct option_use *use, struct sbx_error *err)
{
	return use->option->value->parse(use->value, field_of(use).at, err);
}

static int set_limit(const struct option_use *use, struct sbx_error *err)
{
	uint64_t *limit = field_of(use).at, amount;

	int r = use->option->value->parse(use->value, &amount, err);
	if (r < 0)
		return r;
	if (amount == 0)
		return error_set(err, -EINVAL,
				 "a limit must be more than 0; leave it out for none");
	if (use->untrusted && *limit != 0 && amount > *limit)
		return refuse_looser(use, err);
	*limit = amount;
	return 0;
}

static int set_enforce(const struct option_use *use, struct sbx_error *err)
{
	use->policy->enforce_given = true;
	return set_choice(use, err);
}

static int add_host(const struct option_use *use, struct sbx_error *err)
{
	struct host_rule rule;

	int r = host_rule_parse(use->value, &rule, err);
	if (r < 0)
		return r;

	struct endpoint_text host = host_rule_format(&rule);
	if ((use->untrusted && strv_add_unique(&use->policy->granted_hosts, host.text) < 0) ||
	    strv_add_unique(&use->policy->allow_hosts, host.text) < 0)
		return error_oom(err);
	return 0;
}

/* LISTENING[:TARGET]. A published port listens on the host, and a forwarded one in the sandbox. */
static int add_ports(const struct option_use *use, struct sbx_error *err)
{
	struct field_ref field = field_of(use);
	size_t size = strcspn(use->value, ":");
	_cleanup_free_ char *first = strndup(use->value, size);
	uint16_t listening, target;

	int r = first ? parse_port(first, &listening, err) : error_oom(err);
	if (r >= 0)
		r = parse_port(use->value[size] ? use->value + size + 1 : first, &target, err);
	if (r < 0)
		return r;

	struct port_pair pair = { .host = listening, .sandbox = target };
	if (field.at == &use->policy->forwards)
		pair = (struct port_pair){ .host = target, .sandbox = listening };
	return port_pairs_add(field.at, field.count, pair) < 0 ? error_oom(err) : 0;
}

static int add_secret(const struct option_use *use, struct sbx_error *err)
{
	return policy_add_secret(use->policy, use->value, use->untrusted, err);
}

static struct environment environment_of(const struct option_use *use)
{
	return use->policy ? ENVIRONMENT_OF(use->policy) : ENVIRONMENT_OF(use->command);
}

static int add_literal(const struct option_use *use, struct sbx_error *err)
{
	return environment_set(environment_of(use), use->value, err);
}

static int add_reference(const struct option_use *use, struct sbx_error *err)
{
	return environment_refer(environment_of(use), use->value, use->untrusted, err);
}

static const int git_freedom[] = { [GIT_NONE] = 0, [GIT_READONLY] = 1, [GIT_PRIVATE] = 2 };

#define ONCE SBX_OPTION_POLICY, false
#define REPEATS SBX_OPTION_POLICY, true
#define COMMAND SBX_OPTION_COMMAND, false
#define REPEATS_IN_BOTH SBX_OPTION_POLICY | SBX_OPTION_COMMAND, true
#define FIELD(type, member) .field = &field_##type, .offset = offsetof(struct policy, member)
#define COUNT(member) .count_offset = offsetof(struct policy, member)
#define MUST_BE_STORED .must_be_stored = true
#define IN_COMMAND(member) .offset = offsetof(struct sbx_command, member)

/* Help and the stored policy list the rows in this order. */
/* clang-format off */
const struct option_row option_table[] = {
	{ .key = "base_kind", FIELD(choice, base_kind), .choices = base_kind_names },
	{ { "base", "DIR", "the directory to start from (default: the enclosing work tree)", ONCE },
	  "base", TRUST_CONFIG, &value_text, FIELD(string, base), .deferred = true },
	{ { "rev", "REV", "start from that commit of the base's repository", ONCE },
	  "rev", TRUST_CONFIG, &value_revision, FIELD(string, rev) },
	{ { "empty", NULL, "start from an empty workspace", ONCE },
	  "empty", TRUST_CONFIG, &value_flag, .deferred = true },
	{ { "plugin", "NAME", "the owner of the sandbox, which selects its grants", ONCE },
	  "plugin", TRUST_CONFIG, &value_plugin, FIELD(string, plugin), .initial = "default" },
	{ { "git", "readonly|private|none", "what git can do inside (default: readonly)", ONCE },
	  "git", TRUST_MANIFEST, &value_choice, FIELD(choice, git), .choices = git_mode_names,
	  .freedom = git_freedom, MUST_BE_STORED },
	{ { "protect", "GLOB", "paths that can be read but never changed", REPEATS },
	  "protect", TRUST_MANIFEST, &value_glob, FIELD(globs, protect), MUST_BE_STORED },
	{ { "hide", "GLOB", "paths that are not there at all", REPEATS },
	  "hide", TRUST_MANIFEST, &value_glob, FIELD(globs, hide), MUST_BE_STORED },
	{ { "reveal", "GLOB", "show project secrets, such as .env, that would be hidden", REPEATS },
	  "reveal", TRUST_CONFIG, &value_glob, FIELD(globs, reveal) },
	{ .key = "served", FIELD(flag, served) },
	{ .key = "opened", FIELD(flag, opened) },
	{ { "read", "PATH[:DEST]", "show a host path, read-only", REPEATS },
	  "read", TRUST_CONFIG, &value_text, FIELD(reads, reads), COUNT(read_count),
	  .deferred = true, MUST_BE_STORED },
	{ { "write", "PATH", "let the command write a host path directly", REPEATS },
	  "write", TRUST_CONFIG, &value_text, FIELD(set, writes), .deferred = true },
	{ .key = "write_aliases", FIELD(list, write_aliases) },
	{ { "overlay", "PATH", "show a host path copy-on-write; what is written is never applied",
	    REPEATS },
	  "overlay", TRUST_CONFIG, &value_text, FIELD(set, overlays), .deferred = true },
	{ .key = "caches", FIELD(flag, caches) },
	{ { "home", "NAME", "use a private home that outlasts the sandbox", ONCE },
	  "home", TRUST_CONFIG, &value_name, FIELD(string, home) },
	{ .key = "home_files", FIELD(list, home_files) },
	{ .key = "agent", FIELD(object, agent) },
	{ { "nested", NULL, "let the command make namespaces, for a sandbox of its own", ONCE },
	  "nested", TRUST_CONFIG, &value_flag, FIELD(flag, nested) },
	{ { "gpu", NULL, "show the machine's GPU devices, and what their drivers read", ONCE },
	  "gpu", TRUST_CONFIG, &value_flag, FIELD(flag, gpu) },
	{ { "linger", NULL, "let what a command leaves running go on until `stop`", ONCE },
	  "linger", TRUST_CONFIG, &value_flag, FIELD(flag, linger) },
	{ { "native", "DIR", "keep a workspace directory on the plain disk, and out of the diff",
	    REPEATS },
	  "native", TRUST_CONFIG, &value_text, FIELD(set, natives), .deferred = true },

	{ { "net", "none|host", "a private loopback (the default), or the host's network", ONCE },
	  "net", TRUST_MANIFEST, &value_choice, FIELD(choice, net), .choices = net_mode_names },
	{ { "allow-host", "HOST[:PORT]", "reach a host through the proxy (default ports: 80, 443)",
	    REPEATS },
	  "allow_host", TRUST_MANIFEST, &value_host, FIELD(set, allow_hosts), .set = add_host },
	{ .key = "granted_hosts", FIELD(set, granted_hosts), MUST_BE_STORED },
	{ { "publish", "HOSTPORT:PORT", "let the host's loopback reach a port of the sandbox",
	    REPEATS },
	  "publish", TRUST_CONFIG, &value_ports, FIELD(ports, publishes), COUNT(publish_count),
	  .set = add_ports },
	{ { "forward", "PORT[:HOSTPORT]", "let the sandbox reach a port of the host's loopback",
	    REPEATS },
	  "forward", TRUST_CONFIG, &value_ports, FIELD(ports, forwards), COUNT(forward_count),
	  .set = add_ports },
	{ { "enforce", "fs|fs+net", "refuse to start unless these boundaries are hard", ONCE },
	  "enforce", TRUST_CONFIG, &value_choice, FIELD(choice, enforce),
	  .choices = enforcement_names, .first_choice = ENFORCE_FS, .set = set_enforce, MUST_BE_STORED },
	{ .key = "enforce_given", FIELD(flag, enforce_given), MUST_BE_STORED },

	{ { "env", "K=V", "set a variable", REPEATS_IN_BOTH },
	  "env", TRUST_MANIFEST, &value_assignment, FIELD(literals, env), .set = add_literal },
	{ { "pass-env", "DEST[=SOURCE]", "pass one of your variables, without storing it",
	    REPEATS_IN_BOTH },
	  "pass_env", TRUST_CONFIG, &value_reference, FIELD(references, references),
	  COUNT(reference_count), .set = add_reference },
	{ { "secret", "NAME[@HOST]", "let HOST alone get your variable; or use a granted secret", REPEATS },
	  "secret", TRUST_MANIFEST, &value_secret, FIELD(set, secrets), .set = add_secret,
	  MUST_BE_STORED },

	{ { "memory", "SIZE", "limit the memory that the sandbox uses", ONCE },
	  "memory", TRUST_MANIFEST, &value_size, FIELD(limit, limits.memory_bytes), MUST_BE_STORED },
	{ { "pids", "N", "limit the sandbox's processes and threads", ONCE },
	  "pids", TRUST_MANIFEST, &value_pids, FIELD(limit, limits.pids), MUST_BE_STORED },
	{ { "cpu-time", "DUR", "limit the processor time of each command", ONCE },
	  "cpu_time", TRUST_MANIFEST, &value_duration, FIELD(limit, limits.cpu_ms),
	  .stored_key = "cpu_time_ms", MUST_BE_STORED },
	{ { "disk", "SIZE", "limit the disk space that the sandbox uses", ONCE },
	  "disk", TRUST_MANIFEST, &value_size, FIELD(limit, limits.disk_bytes), MUST_BE_STORED },

	{ { "provider", "process|container|none", "how to isolate the command (default: process)",
	    ONCE },
	  "provider", TRUST_CONFIG, &value_choice, FIELD(choice, provider),
	  .choices = provider_names, MUST_BE_STORED },
	{ { "image", "REF", "the image for --provider container", ONCE },
	  "image", TRUST_CONFIG, &value_image, FIELD(string, image) },
	{ .key = "container_engine", FIELD(list, container_engine), .not_inherited = true },

	{ { "profile", "NAME", "a named policy: " SHIPPED_PROFILE_NAMES ", or the config's",
	    REPEATS },
	  "profile", TRUST_CONFIG, &value_profile, .deferred = true },
	{ { "config", "FILE", "the config (default: ~/.config/sbx/config.json)", ONCE },
	  "config", TRUST_COMMAND_LINE, &value_text, FIELD(string, config_path), .deferred = true },
	{ .key = "piped_grants", FIELD(string, piped_grants), .not_inherited = true },
	{ { "manifest", "FILE", "what an untrusted plugin or repository asks for", ONCE },
	  "manifest", TRUST_CONFIG, &value_text, .deferred = true },

	{ { "cwd", "PATH", "the directory of the workspace to run in", COMMAND },
	  .value = &value_text, .field = &field_string, IN_COMMAND(cwd) },
	{ { "timeout", "DUR", "end the command after this long", COMMAND },
	  .value = &value_duration, IN_COMMAND(timeout_ms), .set = set_amount },
	{ { "step", "ID", "the step_id of the result", COMMAND },
	  .value = &value_step, .field = &field_string, IN_COMMAND(step) },
	{ { "max-output", "SIZE", "how much of each stream to capture (default: 1M)", COMMAND },
	  .value = &value_output_size, IN_COMMAND(max_output), .set = set_amount },
};
/* clang-format on */

const struct option_row *const option_table_end = option_table + ARRAY_SIZE(option_table);

struct field_ref option_field(const struct option_row *row, const void *owner)
{
	char *start = (char *)owner;

	return (struct field_ref){ start + row->offset, (size_t *)(start + row->count_offset),
				   row->choices };
}

int option_apply(const struct option_use *use, struct sbx_error *err)
{
	const struct option_row *option = use->option;
	const struct field_type *type = option->field;
	void *field = field_of(use).at;

	/* The globs of one source form one list, so resolve.c adds them together. */
	int r = value_check(option->value, use->value, err);
	if (r < 0 || option->deferred || type == &field_globs)
		return r;

	if (option->set)
		return option->set(use, err);
	if (type == &field_choice)
		return set_choice(use, err);
	if (type == &field_limit)
		return set_limit(use, err);
	if (type == &field_flag)
		*(bool *)field = streq(use->value, "true");
	else if (type == &field_string)
		r = text_replace(field, use->value);
	else if (type == &field_list || type == &field_set)
		r = strv_add_unique(field, use->value);
	else
		return error_set(err, -ENOSYS, "the options table lacks a function to set it");
	return r < 0 ? error_oom(err) : 0;
}

int option_by_name(const char *name, const char *value, enum sbx_option_scope scope,
		   const struct option_row **ret, struct sbx_error *err)
{
	const char *names[ARRAY_SIZE(option_table) + 1] = { 0 };
	size_t count = 0;

	for (const struct option_row *row = option_table; row < option_table_end; row++) {
		if (!(row->info.scope & scope))
			continue;
		names[count++] = row->info.name;
		if (!streq(row->info.name, name))
			continue;

		if (row->info.argument && !value)
			return error_set(err, -EINVAL, "--%s needs a value: %s", name,
					 row->info.argument);
		if (!row->info.argument && value)
			return error_set(err, -EINVAL, "--%s takes no value", name);
		*ret = row;
		return 0;
	}

	const char *nearest = text_nearest(name, names);
	if (nearest)
		return error_set(err, -EINVAL, "unknown option --%s; did you mean --%s?", name,
				 nearest);
	return error_set(err, -EINVAL, "--%s is not an option of a %s", name,
			 scope == SBX_OPTION_POLICY ? "policy" : "command");
}

const struct option_row *option_by_key(const char *key)
{
	for (const struct option_row *row = option_table; row < option_table_end; row++)
		if ((row->info.scope & SBX_OPTION_POLICY) && streq(row->key, key))
			return row;
	return NULL;
}
