/* The options table, and looking things up in it. */
#include "launcher/policy/options.h"

#include "common/text.h"

#define POLICY SBX_OPTION_POLICY
#define COMMAND SBX_OPTION_COMMAND
#define ONCE false
#define REPEATS true

/* clang-format off */
static const struct option_row options[] = {
	{ { "base", "DIR", "the directory to start from (default: the enclosing work tree)",
	    POLICY, ONCE }, "base", TRUST_CONFIG, FORM_TEXT, draft_set_base, NULL },
	{ { "rev", "REV", "start from that commit of the base's repository",
	    POLICY, ONCE }, "rev", TRUST_CONFIG, FORM_TEXT, draft_set_rev, NULL },
	{ { "empty", NULL, "start from an empty workspace",
	    POLICY, ONCE }, "empty", TRUST_CONFIG, FORM_FLAG, draft_set_empty, NULL },
	{ { "plugin", "NAME", "the owner of the sandbox, which selects its grants",
	    POLICY, ONCE }, "plugin", TRUST_CONFIG, FORM_TEXT, draft_set_plugin, NULL },
	{ { "git", "readonly|private|none", "what git can do inside (default: readonly)",
	    POLICY, ONCE }, "git", TRUST_MANIFEST, FORM_TEXT, draft_set_git, NULL },
	{ { "protect", "GLOB", "paths that can be read but never changed",
	    POLICY, REPEATS }, "protect", TRUST_MANIFEST, FORM_TEXT, draft_add_protect, NULL },
	{ { "hide", "GLOB", "paths that are not there at all",
	    POLICY, REPEATS }, "hide", TRUST_MANIFEST, FORM_TEXT, draft_add_hide, NULL },
	{ { "read", "PATH[:DEST]", "show a host path, read-only",
	    POLICY, REPEATS }, "read", TRUST_CONFIG, FORM_TEXT, draft_add_read, NULL },
	{ { "write", "PATH", "let the command write a host path directly",
	    POLICY, REPEATS }, "write", TRUST_CONFIG, FORM_TEXT, draft_add_write, NULL },
	{ { "home", "NAME", "use a private home that outlasts the sandbox",
	    POLICY, ONCE }, "home", TRUST_CONFIG, FORM_TEXT, draft_set_home, NULL },
	{ { "nested", NULL, "let the command make namespaces, for a sandbox of its own",
	    POLICY, ONCE }, "nested", TRUST_CONFIG, FORM_FLAG, draft_set_nested, NULL },
	{ { "native", "DIR", "keep a workspace directory on the plain disk, and out of the diff",
	    POLICY, REPEATS }, "native", TRUST_CONFIG, FORM_TEXT, draft_add_native, NULL },
	{ { "net", "none|host", "a private loopback (the default), or the host's network",
	    POLICY, ONCE }, "net", TRUST_MANIFEST, FORM_TEXT, draft_set_net, NULL },
	{ { "allow-host", "HOST[:PORT]", "reach a host through the proxy (default ports: 80, 443)",
	    POLICY, REPEATS }, "allow_host", TRUST_MANIFEST, FORM_TEXT, draft_add_host, NULL },
	{ { "publish", "HOSTPORT:PORT", "let the host's loopback reach a port of the sandbox",
	    POLICY, REPEATS }, "publish", TRUST_CONFIG, FORM_NUMBER, draft_add_publish, NULL },
	{ { "forward", "PORT[:HOSTPORT]", "let the sandbox reach a port of the host's loopback",
	    POLICY, REPEATS }, "forward", TRUST_CONFIG, FORM_NUMBER, draft_add_forward, NULL },
	{ { "enforce", "fs|fs+net", "refuse to start unless these boundaries are hard",
	    POLICY, ONCE }, "enforce", TRUST_CONFIG, FORM_TEXT, draft_set_enforce, NULL },
	{ { "env", "K=V", "set a variable",
	    POLICY | COMMAND, REPEATS }, "env", TRUST_MANIFEST, FORM_VARIABLES, draft_add_env,
	  command_add_env },
	{ { "pass-env", "DEST[=SOURCE]", "pass one of your variables, without storing it",
	    POLICY | COMMAND, REPEATS }, "pass_env", TRUST_CONFIG, FORM_TEXT, draft_add_reference,
	  command_add_reference },
	{ { "secret", "NAME", "have the proxy add a granted secret to requests",
	    POLICY, REPEATS }, "secret", TRUST_MANIFEST, FORM_TEXT, draft_add_secret, NULL },
	{ { "memory", "SIZE", "limit the memory that the sandbox uses",
	    POLICY, ONCE }, "memory", TRUST_MANIFEST, FORM_NUMBER, draft_set_memory, NULL },
	{ { "pids", "N", "limit the sandbox's processes and threads",
	    POLICY, ONCE }, "pids", TRUST_MANIFEST, FORM_NUMBER, draft_set_pids, NULL },
	{ { "cpu-time", "DUR", "limit the processor time of each command",
	    POLICY, ONCE }, "cpu_time", TRUST_MANIFEST, FORM_NUMBER, draft_set_cpu_time, NULL },
	{ { "disk", "SIZE", "limit the disk space that the sandbox uses",
	    POLICY, ONCE }, "disk", TRUST_MANIFEST, FORM_NUMBER, draft_set_disk, NULL },
	{ { "provider", "process|container|none", "how to isolate the command (default: process)",
	    POLICY, ONCE }, "provider", TRUST_CONFIG, FORM_TEXT, draft_set_provider, NULL },
	{ { "image", "REF", "the image for --provider container",
	    POLICY, ONCE }, "image", TRUST_CONFIG, FORM_TEXT, draft_set_image, NULL },
	{ { "profile", "NAME", "a named policy: node, python, rust, go, agent, or the config's",
	    POLICY, REPEATS }, "profile", TRUST_CONFIG, FORM_NAMES, draft_check_profile, NULL },
	{ { "config", "FILE", "the config (default: ~/.config/sbx/config.json)",
	    POLICY, ONCE }, "config", TRUST_COMMAND_LINE, FORM_TEXT, draft_check_config, NULL },
	{ { "manifest", "FILE", "what an untrusted plugin or repository asks for",
	    POLICY, ONCE }, "manifest", TRUST_CONFIG, FORM_TEXT, draft_set_manifest, NULL },

	{ { "cwd", "PATH", "the directory of the workspace to run in",
	    COMMAND, ONCE }, .set_command = command_set_cwd },
	{ { "timeout", "DUR", "end the command after this long",
	    COMMAND, ONCE }, .set_command = command_set_timeout },
	{ { "step", "ID", "the step_id of the result",
	    COMMAND, ONCE }, .set_command = command_set_step },
	{ { "max-output", "SIZE", "how much of each stream to capture (default: 1M)",
	    COMMAND, ONCE }, .set_command = command_set_max_output },
};
/* clang-format on */

const struct option_row *option_at(size_t index)
{
	return index < ARRAY_SIZE(options) ? &options[index] : NULL;
}

const struct sbx_option_info *sbx_option_at(size_t index)
{
	return index < ARRAY_SIZE(options) ? &options[index].info : NULL;
}

static int check_argument(const struct sbx_option_info *info, const char *value,
			  struct sbx_error *err)
{
	if (info->argument && !value)
		return error_set(err, -EINVAL, "--%s needs a value: %s", info->name,
				 info->argument);
	if (!info->argument && value)
		return error_set(err, -EINVAL, "--%s takes no value", info->name);
	return 0;
}

int option_by_name(const char *name, const char *value, enum sbx_option_scope scope,
		   const struct option_row **ret, struct sbx_error *err)
{
	const char *names[ARRAY_SIZE(options) + 1] = { 0 };
	size_t count = 0;

	for (const struct option_row *row = options; row < options + ARRAY_SIZE(options); row++) {
		if (!(row->info.scope & scope))
			continue;
		names[count++] = row->info.name;
		if (!streq(row->info.name, name))
			continue;

		int r = check_argument(&row->info, value, err);
		if (r < 0)
			return r;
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
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (options[i].key && streq(options[i].key, key))
			return &options[i];
	return NULL;
}
