/*
 * Changing the allowed hosts of a sandbox whose commands may be running.
 *
 * The way out opens last. First the keeper hides the project's secrets and the commands lose the
 * host's caches, then the policy is stored, and only then is the proxy told. So a failure at any
 * step leaves nothing open that should be closed.
 */
#include "common/endpoint.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/text.h"
#include "launcher/api/sandbox/withheld.h"
#include "launcher/api/workspace/callers.h"
#include "launcher/api/workspace/exclusive.h"
#include "launcher/ipc/proxy.h"
#include "launcher/ipc/supervisor.h"
#include "launcher/policy/boundary.h"
#include "launcher/policy/project_secrets.h"
#include "launcher/state/description.h"
#include "launcher/state/state_dir.h"

/* The state of one sbx_allow(). */
struct allowing {
	struct sbx_sandbox *sandbox; /* a handle of its own, with the new policy */
	bool was_open, had_caches;
	struct strv tracked;	   /* from project_secrets_list_tracked() */
	int locks;		   /* holds SANDBOX_LOCK_START */
	struct keeper_link keeper; /* with no socket if none runs */
};

static void allowing_clear(struct allowing *allowing)
{
	keeper_link_clear(&allowing->keeper);
	closep(&allowing->locks);
	strv_clear(&allowing->tracked);
	sandbox_free(allowing->sandbox);
}

static int read_rules(const char *const *hosts, struct strv *out, struct sbx_error *err)
{
	struct host_rule rule;

	if (!hosts || !*hosts)
		return error_set(err, -EINVAL, "no host was given");
	for (; *hosts; hosts++) {
		int r = host_rule_parse(*hosts, &rule, err);
		if (r < 0)
			return r;
		if (strv_add_unique(out, host_rule_format(&rule).text) < 0)
			return error_oom(err);
	}
	return 0;
}

static int drop_rules(struct strv *list, const struct strv *rules, struct sbx_error *err)
{
	struct strv kept = { 0 };

	STRV_FOREACH(rule, list)
		if (!strv_contains(rules, rule))
			strv_add(&kept, rule);
	strv_clear(list);
	*list = kept;
	return list->failed ? error_oom(err) : 0;
}

/* Whether one rule is written for the hosts of the other, at all or some of that one's ports. */
static bool is_part_of(const char *part_text, const char *whole_text)
{
	struct host_rule part, whole;

	return host_rule_parse(part_text, &part, NULL) >= 0 &&
	       host_rule_parse(whole_text, &whole, NULL) >= 0 &&
	       streq(part.endpoint.host, whole.endpoint.host) && host_rule_covers(&whole, &part);
}

/* `example.com` takes `example.com:443` along, which is how profiles and secrets write it. */
static int remove_rules(const struct sandbox_spec *spec, const struct strv *rules,
			struct sbx_error *err)
{
	_cleanup_strv_ struct strv found = { 0 };
	struct policy *policy = spec->policy;

	STRV_FOREACH(rule, rules) {
		size_t before = found.count;

		STRV_FOREACH(present, &policy->allow_hosts)
			if (is_part_of(present, rule) && strv_add(&found, present) < 0)
				return error_oom(err);
		if (found.count == before)
			return error_set(err, -EINVAL,
					 "%s is not among the allowed hosts; `sbxctl inspect %s` "
					 "shows how they are written",
					 rule, sandbox_label(spec));
	}

	int r = drop_rules(&policy->granted_hosts, &found, err);
	return r < 0 ? r : drop_rules(&policy->allow_hosts, &found, err);
}

static int add_rules(struct policy *policy, const struct strv *rules, struct sbx_error *err)
{
	/* What the owner allows needs no grant, even if a manifest asked for it first. */
	int r = drop_rules(&policy->granted_hosts, rules, err);
	if (r < 0)
		return r;

	STRV_FOREACH(rule, rules)
		if (strv_add_unique(&policy->allow_hosts, rule) < 0)
			return error_oom(err);

	struct boundary boundary = boundary_of(policy, OS_NATIVE);
	return boundary.kind == BOUNDARY_REFUSED ? error_set(err, -EPERM, "%s", boundary.reason)
						 : 0;
}

static int change_policy(struct allowing *allowing, const struct strv *rules, bool remove,
			 struct sbx_error *err)
{
	const struct sandbox_spec *spec = &allowing->sandbox->spec;
	struct policy *policy = spec->policy;

	if (policy->net == NET_HOST)
		return error_set(err, -EINVAL,
				 "sandbox %s has --net host, so it reaches every host already",
				 sandbox_label(spec));

	allowing->was_open = policy_is_open(policy);
	allowing->had_caches = policy_has_caches(policy);
	policy->opened = true;
	return remove ? remove_rules(spec, rules, err) : add_rules(policy, rules, err);
}

/* Keeps any other keeper or proxy from starting, and attaches to the keeper if one runs. */
static int attach_if_running(struct allowing *allowing, struct sbx_error *err)
{
	const struct sbx_sandbox *sandbox = allowing->sandbox;

	allowing->locks = sandbox_lock(sandbox, SANDBOX_LOCK_START, 0, err);
	if (allowing->locks < 0)
		return allowing->locks;
	caller_show(allowing->locks);

	_cleanup_close_ int socket = keeper_connect(sandbox->dir_fd);
	if (socket == -ENOENT || socket == -ECONNREFUSED)
		return 0;
	if (socket < 0)
		return error_errno(err, socket, "cannot reach the sandbox's keeper");

	keeper_ask_to_attach(socket);
	int r = keeper_receive_link(sandbox->dir_fd, socket, &allowing->keeper, err);
	if (r >= 0)
		allowing->keeper.socket = take_fd(&socket);
	if (r != -EPIPE)
		return r;
	sbx_error_clear(err);
	return 0;
}

/* A running keeper cannot start to withhold a tracked file: it may not load the git module. */
static int stop_keeper(struct allowing *allowing, struct sbx_error *err)
{
	allowing->locks = sandbox_take_exclusive(allowing->sandbox,
						 "take a token out of a tracked file", err);
	return allowing->locks < 0 ? allowing->locks : 0;
}

static int withdraw_secrets_and_caches(struct allowing *allowing, struct sbx_error *err)
{
	const struct sbx_sandbox *sandbox = allowing->sandbox;
	const struct keeper_link *keeper = &allowing->keeper;

	int r = project_secrets_list_tracked(sandbox->spec.policy, &allowing->tracked, err);
	if (r != 0)
		return r < 0 ? r : stop_keeper(allowing, err);

	r = attach_if_running(allowing, err);
	if (r < 0 || keeper->socket < 0)
		return r;

	r = keeper_hide_secrets(sandbox->dir_fd, keeper->socket, &allowing->tracked, err);
	if (r >= 0 && allowing->had_caches)
		r = supervisor_cover_caches(&sandbox->spec, keeper, err);
	if (r < 0)
		return error_prefix(err, r, "nothing was allowed; try again after `sbxctl stop %s`",
				    sandbox_label(&sandbox->spec));
	return 0;
}

static void announce_opening(const struct allowing *allowing)
{
	const struct sbx_sandbox *sandbox = allowing->sandbox;
	const struct reporter *reporter = &sandbox->sbx->reporter;

	announce_withheld(sandbox, allowing->had_caches);
	if (!sandbox->spec.policy->base || lock_is_held(allowing->locks, SANDBOX_LOCK_COMMAND) <= 0)
		return;
	report_notice(reporter,
		      "warning: a running command can still send out what it has already read, "
		      "copied or opened of the project's secrets and the caches");
	if (!has_private_loopback(sandbox->spec.policy, OS_NATIVE) &&
	    sandbox->spec.policy->provider != PROVIDER_NONE)
		report_notice(reporter,
			      "on this system, only commands that start from now on reach "
			      "the allowed hosts");
}

/* Whether two rules have a host in common, at whatever ports. */
static bool share_hosts(const char *a_text, const char *b_text)
{
	struct host_rule a, b;

	if (host_rule_parse(a_text, &a, NULL) < 0 || host_rule_parse(b_text, &b, NULL) < 0)
		return false;
	a.endpoint.port = b.endpoint.port;
	return host_rule_covers(&a, &b) || host_rule_covers(&b, &a);
}

static void warn_of_rules_left(const struct sbx_sandbox *sandbox, const struct strv *removed)
{
	STRV_FOREACH(gone, removed)
		STRV_FOREACH(left, &sandbox->spec.policy->allow_hosts)
			if (share_hosts(gone, left))
				report_notice(&sandbox->sbx->reporter,
					      "warning: %s was removed, but %s is still allowed",
					      gone, left);
}

static int store_and_enforce(struct allowing *allowing, struct sbx_error *err)
{
	const struct sbx_sandbox *sandbox = allowing->sandbox;

	int r = sandbox_write_description(sandbox, &sandbox->lifetime, WRITE_FILE_SYNC, err);
	if (r < 0)
		return r;
	if (!allowing->was_open)
		announce_opening(allowing);
	if (allowing->keeper.socket < 0)
		return 0;

	_cleanup_close_ int proxy = proxy_open(sandbox, &allowing->keeper, err);
	r = proxy < 0 ? proxy
		      : proxy_set_hosts(sandbox, proxy, &sandbox->spec.policy->allow_hosts, err);
	if (r < 0)
		return error_prefix(err, r, "the change holds only after `sbxctl stop %s`",
				    sandbox_label(&sandbox->spec));
	return 0;
}

int sbx_allow(struct sbx_sandbox *sandbox, const char *const *hosts, unsigned flags,
	      struct sbx_error *err)
{
	_cleanup_close_ int described = -1, opening = -1;
	_cleanup_(allowing_clear) struct allowing allowing = { .locks = -1,
							       .keeper = KEEPER_LINK_INIT };
	_cleanup_strv_ struct strv rules = { 0 };
	bool remove = flags & SBX_ALLOW_REMOVE;

	int r = flags_check(flags, SBX_ALLOW_REMOVE, err);
	if (r >= 0)
		r = read_rules(hosts, &rules, err);
	if (r >= 0)
		r = described =
			state_lock_take(sandbox->sbx, STATE_LOCK_SANDBOX, sandbox->spec.id, err);
	if (r >= 0)
		r = sandbox_load(sandbox->sbx, sandbox->spec.id, &allowing.sandbox, err);
	if (r >= 0)
		r = change_policy(&allowing, &rules, remove, err);
	if (r >= 0 && !allowing.was_open)
		r = opening = sandbox_lock(sandbox, SANDBOX_LOCK_OPENING, 0, err);
	if (r >= 0)
		r = allowing.was_open ? attach_if_running(&allowing, err)
				      : withdraw_secrets_and_caches(&allowing, err);
	if (r >= 0)
		r = store_and_enforce(&allowing, err);
	if (r >= 0 && remove)
		warn_of_rules_left(allowing.sandbox, &rules);
	return r;
}
