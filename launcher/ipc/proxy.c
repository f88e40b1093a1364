/* What the proxy is told of one command, and the variables that lead the command to it. */
#include <stdio.h>
#include <sys/socket.h>

#include "common/endpoint.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/ipc/keeper.h"
#include "launcher/ipc/proxy.h"
#include "launcher/plan/provider/trust.h"
#include "launcher/policy/grants.h"

bool egress_is_needed(const struct policy *policy)
{
	return policy->allow_hosts.count > 0 || policy->secrets.count > 0;
}

static void set_proxy_variables(const char *origin, struct strv *env)
{
	static const char *const names[] = { "http_proxy",  "HTTP_PROXY", "https_proxy",
					     "HTTPS_PROXY", "all_proxy",  "ALL_PROXY" };
	static const char own_loopback[] = "localhost,127.0.0.1,::1";

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		strv_env_set(env, names[i], origin);
	strv_env_set(env, "no_proxy", own_loopback);
	strv_env_set(env, "NO_PROXY", own_loopback);
	strv_env_set(env, "NODE_USE_ENV_PROXY", "1");
}

static int set_secret_variables(const char *name, const struct secret_grant *grant,
				const char *origin, const char *token, struct strv *env,
				struct sbx_error *err)
{
	struct url url;

	int r = url_parse(grant->url, &url, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *placeholder = text_format(SECRET_PLACEHOLDER "%s", token);
	_cleanup_free_ char *local = text_format("%s/%s%s", origin, token, url.path);
	if (!placeholder || !local || strv_env_set(env, name, placeholder) < 0 ||
	    strv_env_set(env, grant->url_env, local) < 0)
		return error_oom(err);
	return 0;
}

/* Fills @token at random, and adds the secret with its current value to @setup. */
static int add_secret(const char *name, const struct secret_grant *grant, struct proxy_setup *setup,
		      char token[SECRET_TOKEN_SIZE + 1], struct sbx_error *err)
{
	uint8_t bytes[SECRET_TOKEN_SIZE / 2];
	const char *value;

	int r = secret_lookup(name, grant->source, &value, err);
	if (r < 0)
		return r;

	r = random_bytes(bytes, sizeof(bytes));
	if (r < 0)
		return error_errno(err, r, "cannot make a placeholder for %s", name);
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(token + 2 * i, 3, "%02x", bytes[i]);

	if (array_grow(&setup->secrets, setup->secret_count, sizeof(*setup->secrets)) < 0)
		return error_oom(err);

	struct proxy_secret *secret = &setup->secrets[setup->secret_count++];
	*secret = (struct proxy_secret){ .url = strdup(grant->url),
					 .header = strdup(grant->header),
					 .value = text_format("%s%s", grant->prefix, value) };
	memcpy(secret->token, token, sizeof(secret->token));
	return secret->url && secret->header && secret->value ? 0 : error_oom(err);
}

/* Adds the secrets to @setup. If that is NULL, no secret is read and each token is "TOKEN". */
static int set_variables(const struct policy *policy, struct proxy_setup *setup, struct strv *env,
			 struct sbx_error *err)
{
	_cleanup_free_ char *origin = text_format("http://127.0.0.1:%u", setup ? setup->port : 0);
	_cleanup_config_ struct config config = { 0 };

	if (origin && policy->net != NET_HOST)
		set_proxy_variables(origin, env);
	if (!origin || env->failed)
		return error_oom(err);

	int r = policy->secrets.count > 0 ? config_of_policy(policy, &config, err) : 0;
	for (size_t i = 0; r >= 0 && i < policy->secrets.count; i++) {
		const char *name = policy->secrets.items[i];
		char token[SECRET_TOKEN_SIZE + 1] = "TOKEN";
		struct secret_grant grant;

		/* host_secrets_collect() sets its real placeholder. */
		if (secret_names_host(name)) {
			_cleanup_free_ char *variable = strndup(name, strcspn(name, "@"));

			if (!variable ||
			    strv_env_set(env, variable, SECRET_PLACEHOLDER "TOKEN") < 0)
				r = error_oom(err);
			continue;
		}
		r = grants_find_secret(&config, policy->plugin, name, &grant, err);
		if (r >= 0 && setup)
			r = add_secret(name, &grant, setup, token, err);
		if (r >= 0)
			r = set_secret_variables(name, &grant, origin, token, env, err);
	}
	return r;
}

int egress_preview(const struct policy *policy, struct strv *env, struct sbx_error *err)
{
	return egress_is_needed(policy) ? set_variables(policy, NULL, env, err) : 0;
}

/* Copies the first of @names that is set and not empty. False if memory ran out. */
static bool copy_variable(char **out, const char *const *names)
{
	for (; *names; names++) {
		const char *value = getenv(*names);

		if (value && *value)
			return (*out = strdup(value)) != NULL;
	}
	return true;
}

#define COPY_VARIABLE(out, ...) copy_variable(out, (const char *const[]){ __VA_ARGS__, NULL })

int proxy_setup_read_upstream(struct proxy_setup *setup)
{
	bool copied = COPY_VARIABLE(&setup->http_proxy, "http_proxy", "HTTP_PROXY", "all_proxy",
				    "ALL_PROXY") &&
		      COPY_VARIABLE(&setup->https_proxy, "https_proxy", "HTTPS_PROXY", "all_proxy",
				    "ALL_PROXY") &&
		      COPY_VARIABLE(&setup->no_proxy, "no_proxy", "NO_PROXY");

	return copied ? 0 : -ENOMEM;
}

int egress_start(const struct sbx_sandbox *sandbox, const struct keeper_link *keeper, int proxy,
		 struct strv *env, char **ret_trust, struct sbx_error *err)
{
	_cleanup_(proxy_setup_clear) struct proxy_setup setup = { 0 };
	_cleanup_(message_clear) struct message reply = { 0 };
	const struct policy *policy = sandbox->spec.policy;

	int socket = keeper_make_socket(sandbox->dir_fd, keeper->socket, AF_INET, err);
	if (socket < 0)
		return socket;
	_cleanup_close_ int listener = listen_on_loopback(socket, &setup.port);
	if (listener < 0)
		return error_errno(err, listener, "cannot open a port for the proxy");
	if (proxy_setup_read_upstream(&setup) < 0 ||
	    (policy->secrets.count > 0 && !(setup.authorities = named_authorities())))
		return error_oom(err);

	int r = set_variables(policy, &setup, env, err);
	if (r >= 0)
		r = host_secrets_collect(&sandbox->spec, &setup.host_secrets, env, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *request = proxy_setup_encode(&setup);
	r = proxy_ask(sandbox, proxy, request, listener, &reply, err);
	if (r >= 0)
		r = host_secrets_write_trust(&sandbox->spec, reply.body, setup.authorities,
					     ret_trust, err);
	return r < 0 ? r : setup.port;
}
