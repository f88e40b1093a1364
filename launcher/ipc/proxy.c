/* Setting a proxy up: for one command's egress, or for a sandbox's published and forwarded ports.
 */
#include <stdio.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/endpoint.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/ipc/keeper.h"
#include "launcher/ipc/proxy.h"
#include "launcher/plan/provider/trust.h"
#include "launcher/policy/boundary.h"
#include "launcher/policy/grants.h"
#include "launcher/state/denials.h"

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

static int add_namespaces(struct proxy_setup *setup, const struct keeper_link *keeper)
{
	const int fds[] = { keeper->namespaces[KEEPER_USER_NS], keeper->namespaces[KEEPER_NET_NS] };

	for (size_t i = 0; keeper->namespaces[KEEPER_NET_NS] >= 0 && i < ARRAY_SIZE(fds); i++) {
		if (fds[i] < 0)
			continue;

		int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
		if (copy < 0)
			return negative_errno();
		setup->namespaces.items[setup->namespaces.count++] = copy;
	}
	return 0;
}

static int start_egress_proxy(const struct sbx_sandbox *sandbox, const struct proxy_setup *setup,
			      struct egress_link *ret, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };

	_cleanup_close_ int socket = proxy_start(setup, -1, &reply, err);
	if (socket < 0)
		return socket;

	const char *resolver = json_string_value(json_object_get(reply.body, "resolver"));
	const char *cause = json_string_value(json_object_get(reply.body, "no_gateway"));
	if (cause)
		report_notice(&sandbox->sbx->reporter,
			      "warning: only programs that read the proxy variables can reach the "
			      "allowed hosts: %s",
			      cause);
	ret->port = setup->port;
	snprintf(ret->resolver, sizeof(ret->resolver), "%s", resolver ? resolver : "");

	int r = host_secrets_write_trust(&sandbox->spec, reply.body, setup->authorities,
					 &ret->trust, err);
	return r < 0 ? r : take_fd(&socket);
}

int egress_start(const struct sbx_sandbox *sandbox, const struct keeper_link *keeper,
		 struct strv *env, struct egress_link *ret, struct sbx_error *err)
{
	_cleanup_(proxy_setup_clear) struct proxy_setup setup = { .fd = -1 };
	const struct policy *policy = sandbox->spec.policy;

	int socket = keeper_make_socket(sandbox->dir_fd, keeper->socket, AF_INET, err);
	if (socket < 0)
		return socket;
	int r = proxy_setup_listen(&setup, (struct proxy_listener){ .fd = socket }, &setup.port);
	if (r >= 0)
		r = add_namespaces(&setup, keeper);
	if (r < 0)
		return error_errno(err, r, "cannot open a port for the proxy");

	setup.fd = denials_open(sandbox->dir_fd);
	if (setup.fd < 0)
		return error_errno(err, setup.fd, "cannot open the log of %s",
				   sandbox_label(&sandbox->spec));

	if (strv_extend(&setup.allow_hosts, strv_items(&policy->allow_hosts)) < 0 ||
	    !COPY_VARIABLE(&setup.http_proxy, "http_proxy", "HTTP_PROXY", "all_proxy",
			   "ALL_PROXY") ||
	    !COPY_VARIABLE(&setup.https_proxy, "https_proxy", "HTTPS_PROXY", "all_proxy",
			   "ALL_PROXY") ||
	    !COPY_VARIABLE(&setup.no_proxy, "no_proxy", "NO_PROXY"))
		return error_oom(err);

	if (policy->secrets.count > 0 && !(setup.authorities = named_authorities()))
		return error_oom(err);

	r = set_variables(policy, &setup, env, err);
	if (r >= 0)
		r = host_secrets_collect(&sandbox->spec, &setup.host_secrets, env, err);
	return r < 0 ? r : start_egress_proxy(sandbox, &setup, ret, err);
}

enum {
	/* The proxy of a keeper that has just ended may hold a port a moment longer. */
	RELEASE_WAIT_MS = 500,
	RELEASE_POLL_MS = 10,
};

/* An @inward port is published: it listens on the host. Any other is forwarded to the host. */
static int add_port(struct proxy_setup *setup, const struct sbx_sandbox *sandbox,
		    struct port_pair pair, bool inward, struct sbx_error *err)
{
	uint16_t port = inward ? pair.host : pair.sandbox;

	/* Where both sides share one loopback, such a port needs no proxy. */
	if (pair.host == pair.sandbox && !has_private_loopback(sandbox->spec.policy, OS_NATIVE))
		return 0;

	for (uint64_t deadline = monotonic_ms() + RELEASE_WAIT_MS;; sleep_ms(RELEASE_POLL_MS)) {
		const struct proxy_listener listener = {
			.fd = inward ? open_socket(AF_INET, SOCK_STREAM)
				     : keeper_make_socket(sandbox->dir_fd, setup->fd, AF_INET,
							  NULL),
			.target_port = inward ? pair.sandbox : pair.host,
			.inward = inward,
		};

		int r = proxy_setup_listen(setup, listener, &port);
		if (r >= 0)
			return 0;
		if (r != -EADDRINUSE || monotonic_ms() >= deadline)
			return error_set(err, r,
					 "cannot listen on the %s's 127.0.0.1:%u: %s; give --%s "
					 "another port",
					 inward ? "host" : "sandbox", port, errno_text(-r),
					 inward ? "publish" : "forward");
	}
}

int ports_start(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	const struct policy *policy = sandbox->spec.policy;
	int r = 0;

	if (policy->publish_count == 0 && policy->forward_count == 0)
		return 0;

	_cleanup_(proxy_setup_clear) struct proxy_setup setup = {
		.fd = keeper_connect(sandbox->dir_fd),
	};
	if (setup.fd < 0)
		return error_errno(err, setup.fd, "cannot reach the keeper of %s",
				   sandbox_label(&sandbox->spec));

	for (size_t i = 0; r >= 0 && i < policy->publish_count; i++)
		r = add_port(&setup, sandbox, policy->publishes[i], true, err);
	for (size_t i = 0; r >= 0 && i < policy->forward_count; i++)
		r = add_port(&setup, sandbox, policy->forwards[i], false, err);
	if (r < 0 || setup.listener_count == 0)
		return r;

	_cleanup_close_ int lock = openat(sandbox->dir_fd, SANDBOX_LOCK_FILE, O_RDONLY | O_CLOEXEC);
	r = lock < 0 ? negative_errno() : lock_take(lock, HELPER_LOCK_PORTS, LOCK_FLAG_SHARED);
	if (r < 0)
		return error_errno(err, r, "cannot lock sandbox %s", sandbox_label(&sandbox->spec));

	_cleanup_(message_clear) struct message reply = { 0 };
	_cleanup_close_ int socket = proxy_start(&setup, lock, &reply, err);
	return socket < 0 ? socket : 1;
}
