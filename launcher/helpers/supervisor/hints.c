/* Turning the denials of a failed command into hints that are safe for a terminal. */
#include <sys/wait.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/ipc/proxy.h"

enum {
	MAX_HINTS = 3,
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
	else if (streq(kind, "net") && streq(rule, DENIAL_RULE_ALLOW_HOST))
		buffer_printf(out, "refused to connect to %s; use --allow-host %s", target, target);
	else if (streq(kind, "net") && streq(rule, DENIAL_RULE_PRIVATE_ADDRESS))
		buffer_printf(out,
			      "refused to connect to %s, whose address is not public; use "
			      "--allow-host for that address too",
			      target);
	else if (streq(kind, "net"))
		buffer_printf(out, "refused to connect to %s by the rule '%s'", target, rule);
	else if (streq(rule, ".git"))
		buffer_printf(out, "refused to %s '%s': " USE_PRIVATE_GIT, op, target);
	else
		buffer_printf(out, "refused to %s '%s' by the rule '%s'", op, target, rule);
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
		_cleanup_buffer_ struct buffer raw = { 0 }, line = { 0 };

		if (!is_last_of_its_rule(denials, i))
			continue;
		explain(json_array_get(denials, i), &raw);
		text_append_printable(&line, raw.data, raw.size);
		strv_add_owned(&hints, buffer_take(&line));
	}

	if (hints.count == 0 && git_may_have_been_refused(launch, wait_status))
		strv_add(&hints, "if git could not write: " USE_PRIVATE_GIT);
	return json_text_list(&hints);
}
