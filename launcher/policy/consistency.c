/* Refusing settings that contradict each other, and filling in those that follow from the rest. */
#include "launcher/policy/boundary.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/grants.h"
#include "launcher/policy/resolve.h"
#include "launcher/policy/secrets.h"

void policy_drop_network_rules(struct policy *policy)
{
	strv_clear(&policy->allow_hosts);
	strv_clear(&policy->granted_hosts);
	policy->publish_count = 0;
	policy->forward_count = 0;
}

/* Two pairs cannot listen on one port. Returns that port, or 0. */
static uint16_t port_taken_twice(const struct port_pair *pairs, size_t count, bool on_host)
{
	for (size_t i = 0; i < count; i++)
		for (size_t k = 0; k < i; k++)
			if (on_host ? pairs[i].host == pairs[k].host
				    : pairs[i].sandbox == pairs[k].sandbox)
				return on_host ? pairs[i].host : pairs[i].sandbox;
	return 0;
}

static int check_ports(const struct policy *policy, struct sbx_error *err)
{
	uint16_t port = port_taken_twice(policy->publishes, policy->publish_count, true);

	if (!port)
		port = port_taken_twice(policy->forwards, policy->forward_count, false);
	if (port)
		return error_set(err, -EINVAL, "port %u is made to lead to two places; drop one",
				 port);

	/* A port that is forwarded to a published one would pass a connection round for ever. */
	for (size_t i = 0; i < policy->publish_count; i++)
		for (size_t k = 0; k < policy->forward_count; k++)
			if (policy->publishes[i].host == policy->forwards[k].host)
				return error_set(err, -EINVAL,
						 "--forward leads to the host's port %u, which "
						 "--publish leads back; drop one",
						 policy->forwards[k].host);
	return 0;
}

static int resolve_network(struct policy *policy, struct sbx_error *err)
{
	if (policy->net != NET_HOST)
		return check_ports(policy, err);
	if (policy_has_host_secret(policy))
		return error_set(err, -EINVAL,
				 "--net host goes round the proxy that --secret NAME@HOST needs; "
				 "use --allow-host, or --pass-env NAME");

	/* A manifest's hosts are reachable anyway, but the owner's would look like a limit. */
	if (policy->allow_hosts.count > policy->granted_hosts.count || policy->publish_count > 0 ||
	    policy->forward_count > 0)
		return error_set(
			err, -EINVAL,
			"--net host opens the whole network, so --allow-host, --publish and "
			"--forward would not limit it; drop them, or use --net none");
	policy_drop_network_rules(policy);
	return 0;
}

static int resolve_enforcement(struct policy *policy, enum host_os os, struct sbx_error *err)
{
	struct boundary boundary = boundary_of(policy, os);

	if (boundary.kind == BOUNDARY_REFUSED)
		return error_set(err, -EPERM, "%s", boundary.reason);
	if (!policy->enforce_given)
		policy->enforce = policy->provider == PROVIDER_NONE ? ENFORCE_UNSET
				  : policy->net == NET_HOST	    ? ENFORCE_FS
								    : ENFORCE_FS_NET;

	if ((policy->enforce == ENFORCE_FS_NET && boundary.kind != BOUNDARY_HARD) ||
	    (policy->enforce == ENFORCE_FS && policy->provider == PROVIDER_NONE))
		return error_set(err, -EPERM,
				 "--enforce %s cannot hold, since %s; drop one of them",
				 enforcement_names[policy->enforce], boundary.reason);
	return 0;
}

static int resolve_container(struct policy *policy, const struct config *config,
			     struct sbx_error *err)
{
	if (policy->provider != PROVIDER_CONTAINER) {
		free(TAKE_PTR(policy->image));
		return 0;
	}
	if (!policy->image)
		return error_set(err, -EINVAL, "--provider container needs --image REF");
	if (json_read_bytes_list(json_object_get(config->root, "container_engine"),
				 &policy->container_engine) < 0)
		return error_oom(err);
	return 0;
}

/* A granted secret sets two variables, which it can share with no other secret. */
static int check_secrets(const struct policy *policy, const struct config *config,
			 struct sbx_error *err)
{
	_cleanup_strv_ struct strv taken = { 0 }, sources = { 0 };
	struct secret_grant grant;

	int r = secret_variables(config, policy, &taken, &sources, err);
	for (size_t i = 0; r >= 0 && i < policy->secrets.count; i++) {
		const char *name = taken.items[i];

		if (secret_names_host(policy->secrets.items[i])) {
			if (strv_contains(&policy->secrets, name))
				return error_set(err, -EINVAL,
						 "the secret %s is given both with a host and "
						 "without; drop one",
						 name);
			continue;
		}
		r = grants_find_secret(config, policy->plugin, name, &grant, err);
		if (r >= 0 && strv_contains(&taken, grant.url_env))
			return error_set(err, -EINVAL,
					 "two secrets would set %s; give %s another url_env in %s",
					 grant.url_env, name, config->path);
		if (r >= 0 && strv_add(&taken, grant.url_env) < 0)
			return error_oom(err);
	}
	return r;
}

/* Reports a missing variable when the sandbox is made, and not at its first command. */
static int check_variables_are_set(const struct policy *policy, const struct config *config,
				   struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 }, sources = { 0 };
	const char *value;

	int r = secret_variables(config, policy, &names, &sources, err);
	for (size_t i = 0; r >= 0 && i < policy->reference_count; i++)
		r = env_lookup(policy->references[i].dest, policy->references[i].source, &value,
			       err);
	for (size_t i = 0; r >= 0 && i < names.count; i++)
		r = secret_lookup(names.items[i], sources.items[i], &value, err);
	return r;
}

int policy_make_consistent(struct policy *policy, const struct config *config,
			   const struct policy_context *context, struct sbx_error *err)
{
	int r = grants_check(config, policy, err);

	if (r >= 0)
		r = check_secrets(policy, config, err);
	if (r >= 0)
		r = resolve_network(policy, err);
	if (r >= 0)
		r = resolve_container(policy, config, err);
	/* This comes after the container, since the boundary depends on the engine. */
	if (r >= 0)
		r = resolve_enforcement(policy, context->os, err);
	if (r >= 0 && !context->origin)
		r = check_variables_are_set(policy, config, err);
	return r;
}
