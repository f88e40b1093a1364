/* Turning the denials of a failed command into hints that are safe for a terminal. */
#include <sys/wait.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/ipc/proxy.h"
#include "launcher/policy/agent.h"
#include "launcher/policy/profiles.h"

enum {
	MAX_HINTS = 3, /* besides those for hosts */
	GIT_FATAL_STATUS = 128,
};

#define USE_PRIVATE_GIT ".git is read-only; use --git private to commit inside"

static const char *text_of(const json_t *denial, const char *key)
{
	const char *text = json_string_value(json_object_get(denial, key));

	return text ? text : "";
}

static void explain(const json_t *denial, struct buffer *out)
{
	const char *kind = text_of(denial, "kind"), *rule = text_of(denial, "rule");
	const char *op = text_of(denial, "op"), *target = text_of(denial, "target");

	if (streq(kind, "syscall"))
		buffer_printf(out,
			      "refused to make a namespace (%s); use --nested for a program "
			      "with a sandbox of its own",
			      op);
	else if (streq(kind, "net"))
		buffer_printf(out, "refused to connect to %s by the rule '%s'", target, rule);
	else if (streq(rule, ".git"))
		buffer_printf(out, "refused to %s '%s': " USE_PRIVATE_GIT, op, target);
	else
		buffer_printf(out, "refused to %s '%s' by the rule '%s'", op, target, rule);
}

static void add_hint(struct strv *hints, const struct buffer *raw)
{
	_cleanup_buffer_ struct buffer line = { .failed = raw->failed };

	text_append_printable(&line, raw->data, raw->size);
	strv_add_owned(hints, buffer_take(&line));
}

static bool is_host_refusal(const json_t *denial, const char *rule)
{
	return streq(text_of(denial, "kind"), "net") && streq(text_of(denial, "rule"), rule);
}

/*
 * The hosts that @rule refused, as an object of arrays. With @by_profile, a host's key is the
 * shipped profile that has it; otherwise, and if none has, it is "".
 */
static json_t *refused_hosts(const json_t *denials, const char *rule, bool by_profile)
{
	json_t *groups = json_object(), *denial;
	size_t index;

	json_array_foreach(denials, index, denial) {
		if (!is_host_refusal(denial, rule))
			continue;

		_cleanup_free_ char *profile =
			by_profile ? profile_with_host(text_of(denial, "target")) : NULL;
		const char *key = profile ? profile : "";

		if (!json_object_get(groups, key))
			json_object_set_new(groups, key, json_array());
		json_array_append(json_object_get(groups, key), denial);
	}
	return groups;
}

static void append_targets(struct buffer *out, const json_t *denials, const char *separator)
{
	for (size_t i = 0; i < json_array_size(denials); i++)
		buffer_printf(out, "%s%s", i > 0 ? separator : "",
			      text_of(json_array_get(denials, i), "target"));
}

static void append_allow(struct buffer *out, const char *before, const struct launch *launch,
			 const json_t *denials)
{
	buffer_printf(out, "%s`sbxctl allow %s ", before, sandbox_label(launch->spec));
	append_targets(out, denials, " ");
	buffer_append_string(out, "`");
}

/* Every host is named, so that one more try is enough. */
static void explain_hosts(const struct launch *launch, const json_t *denials, const char *rule,
			  struct strv *hints)
{
	bool lacks_rule = streq(rule, DENIAL_RULE_ALLOW_HOST);
	_cleanup_json_ json_t *groups = refused_hosts(denials, rule, lacks_rule);
	const char *profile;
	json_t *group;

	json_object_foreach(groups, profile, group) {
		_cleanup_buffer_ struct buffer line = { 0 };

		buffer_append_string(&line, "refused to connect to ");
		append_targets(&line, group, ", ");
		if (lacks_rule) {
			buffer_append_string(&line, "; use --allow-host ");
			append_targets(&line, group, " --allow-host ");
		} else {
			buffer_append_string(&line, ", whose address is not public; use "
						    "--allow-host for that address too");
		}
		if (*profile)
			buffer_printf(&line, ", or --profile %s", profile);
		if (lacks_rule && launch->sandbox_lasts)
			append_allow(&line, "; or for this sandbox, ", launch, group);
		add_hint(hints, &line);
	}
}

/* Whether the sandbox's agent asks for @target by itself, and works without it. */
static bool is_probe(const json_t *agent, const char *target)
{
	const json_t *probes = json_object_get(agent, "probes");

	for (size_t i = 0; i < json_array_size(probes); i++)
		if (streq(json_string_value(json_array_get(probes, i)), target))
			return true;
	return false;
}

void hint_while_running(const struct launch *launch, const json_t *denial, struct strv *out)
{
	const json_t *agent = launch->spec->policy->agent;
	_cleanup_json_ json_t *denials = json_pack("[O]", denial);
	_cleanup_buffer_ struct buffer line = { 0 };

	if (!is_host_refusal(denial, DENIAL_RULE_ALLOW_HOST)) {
		explain_hosts(launch, denials, DENIAL_RULE_PRIVATE_ADDRESS, out);
		return;
	}
	buffer_printf(&line, "refused to connect to %s", text_of(denial, "target"));
	if (is_probe(agent, text_of(denial, "target"))) {
		buffer_printf(&line, ", which %s works without", agent_text(agent, "name"));
		append_allow(&line, "; if a command needs it, ", launch, denials);
	} else {
		append_allow(&line, "; use --allow-host, or while this runs, ", launch, denials);
	}
	add_hint(out, &line);
}

/* The last refusal under each rule: the one nearest to the failure. */
static bool is_last_of_its_rule(const json_t *denials, size_t index)
{
	const char *rule = text_of(json_array_get(denials, index), "rule");

	for (size_t later = index + 1; later < json_array_size(denials); later++)
		if (streq(rule, text_of(json_array_get(denials, later), "rule")))
			return false;
	return true;
}

/* A write to a git directory that is a read-only mount leaves no denial. */
static bool git_may_have_been_refused(const struct launch *launch, int wait_status)
{
	const struct repository *repository = launch->spec->repository;
	const struct policy *policy = launch->spec->policy;

	if (!repository || policy->git != GIT_READONLY || !WIFEXITED(wait_status) ||
	    WEXITSTATUS(wait_status) != GIT_FATAL_STATUS)
		return false;
	return policy->base_kind == BASE_REVISION || !path_below(repository->git_dir, policy->base);
}

json_t *hints_for(const struct launch *launch, int wait_status, const json_t *denials)
{
	_cleanup_strv_ struct strv hints = { 0 };
	bool failed = !WIFEXITED(wait_status) || WEXITSTATUS(wait_status) != 0;

	for (size_t i = json_array_size(denials); failed && i-- > 0 && hints.count < MAX_HINTS;) {
		_cleanup_buffer_ struct buffer line = { 0 };
		const json_t *denial = json_array_get(denials, i);

		if (is_host_refusal(denial, DENIAL_RULE_ALLOW_HOST) ||
		    is_host_refusal(denial, DENIAL_RULE_PRIVATE_ADDRESS) ||
		    !is_last_of_its_rule(denials, i))
			continue;
		explain(denial, &line);
		add_hint(&hints, &line);
	}
	if (failed) {
		explain_hosts(launch, denials, DENIAL_RULE_ALLOW_HOST, &hints);
		explain_hosts(launch, denials, DENIAL_RULE_PRIVATE_ADDRESS, &hints);
	}

	if (hints.count == 0 && git_may_have_been_refused(launch, wait_status))
		strv_add(&hints, "if git could not write: " USE_PRIVATE_GIT);
	return json_text_list(&hints);
}
