/* Starting one command's egress proxy, and the variables that lead the command to it. */
#include <stdio.h>
#include <sys/socket.h>

#include "common/endpoint.h"
#include "common/http_syntax.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/ipc/keeper.h"
#include "launcher/ipc/net.h"
#include "launcher/ipc/proxy.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/grants.h"
#include "launcher/state/denials.h"

bool egress_is_needed(const struct policy *policy)
{
	return policy->allow_hosts.count > 0 || policy->secrets.count > 0;
}

static int set_proxy_variables(const char *origin, struct strv *env, struct sbx_error *err)
{
	static const char *const names[] = { "http_proxy",  "HTTP_PROXY", "https_proxy",
					     "HTTPS_PROXY", "all_proxy",  "ALL_PROXY" };
	static const char own_loopback[] = "localhost,127.0.0.1,::1";

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strv_env_set(env, names[i], origin) < 0)
			return error_oom(err);
	if (strv_env_set(env, "no_proxy", own_loopback) < 0 ||
	    strv_env_set(env, "NO_PROXY", own_loopback) < 0 ||
	    strv_env_set(env, "NODE_USE_ENV_PROXY", "1") < 0)
		return error_oom(err);
	return 0;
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

/* Makes up @token, and adds the secret with its present value to @secrets. */
static int order_secret(const char *name, const struct secret_grant *grant, json_t *secrets,
			char token[SECRET_TOKEN_SIZE + 1], struct sbx_error *err)
{
	uint8_t bytes[SECRET_TOKEN_SIZE / 2];
	const char *value;

	int r = env_lookup(name, grant->source, &value, err);
	if (r < 0)
		return r;
	if (!http_is_field_value(value))
		return error_set(
			err, -EINVAL,
			"%s holds a line break or a control character, which no header can "
			"carry; remove it",
			grant->source);

	r = random_bytes(bytes, sizeof(bytes));
	if (r < 0)
		return error_errno(err, r, "cannot make a placeholder for %s", name);
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(token + 2 * i, 3, "%02x", bytes[i]);

	_cleanup_free_ char *whole = text_format("%s%s", grant->prefix, value);
	if (!whole ||
	    json_array_append_new(secrets, json_pack("{s:s,s:s,s:s,s:o}", "token", token, "url",
						     grant->url, "header", grant->header, "value",
						     json_bytes(whole))) < 0)
		return error_oom(err);
	return 0;
}

/* Without @secrets to add them to, no value is read and the tokens are stand-ins. */
static int set_variables(const struct policy *policy, uint16_t port, json_t *secrets,
			 struct strv *env, struct sbx_error *err)
{
	_cleanup_free_ char *origin = text_format("http://127.0.0.1:%u", port);
	_cleanup_config_ struct config config = { 0 };

	if (!origin)
		return error_oom(err);
	int r = policy->net == NET_HOST ? 0 : set_proxy_variables(origin, env, err);
	if (r >= 0 && policy->secrets.count > 0)
		r = config_of_policy(policy, &config, err);

	for (size_t i = 0; r >= 0 && i < policy->secrets.count; i++) {
		const char *name = policy->secrets.items[i];
		char token[SECRET_TOKEN_SIZE + 1] = "TOKEN";
		struct secret_grant grant;

		r = grants_find_secret(&config, policy->plugin, name, &grant, err);
		if (r >= 0 && secrets)
			r = order_secret(name, &grant, secrets, token, err);
		if (r >= 0)
			r = set_secret_variables(name, &grant, origin, token, env, err);
	}
	return r;
}

int egress_preview(const struct policy *policy, struct strv *env, struct sbx_error *err)
{
	return egress_is_needed(policy) ? set_variables(policy, 0, NULL, env, err) : 0;
}

/* The first of @names that is set and not empty, or null. */
static json_t *first_variable(const char *const *names)
{
	for (; *names; names++) {
		const char *value = getenv(*names);

		if (value && *value)
			return json_bytes(value);
	}
	return json_null();
}

#define FIRST_VARIABLE(...) first_variable((const char *const[]){ __VA_ARGS__, NULL })

static json_t *make_orders(const struct policy *policy, uint16_t port, json_t *secrets)
{
	return json_pack("{s:{s:i,s:o,s:O,s:o,s:o,s:o}}", "egress", "port", port, "rules",
			 json_bytes_list(&policy->allow_hosts), "secrets", secrets, "http_proxy",
			 FIRST_VARIABLE("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
			 "https_proxy",
			 FIRST_VARIABLE("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
			 "no_proxy", FIRST_VARIABLE("no_proxy", "NO_PROXY"));
}

int egress_start(const struct sbx_sandbox *sandbox, int keeper_connection, struct strv *env,
		 uint16_t *ret_port, struct sbx_error *err)
{
	const struct policy *policy = sandbox->spec.policy;
	uint16_t port = 0;

	_cleanup_close_ int listener = keeper_make_socket(keeper_connection, AF_INET, err);
	if (listener < 0)
		return listener;
	int r = listen_on_loopback(listener, &port);
	if (r < 0)
		return error_errno(err, r, "cannot open a port for the proxy");

	_cleanup_close_ int denials = denials_open(sandbox->dir_fd);
	if (denials < 0)
		return error_errno(err, denials, "cannot open the log of %s", sandbox->spec.id);

	_cleanup_json_ json_t *secrets = json_array();
	r = secrets ? set_variables(policy, port, secrets, env, err) : error_oom(err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *orders = make_orders(policy, port, secrets);
	int lifeline = proxy_launch(orders, denials, &listener, 1, err);
	if (lifeline >= 0)
		*ret_port = port;
	return lifeline;
}
