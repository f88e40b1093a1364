/* Starting sbx-proxy, and both ends of the setup message. */
#include "launcher/ipc/proxy.h"

#include <netinet/in.h>
#include <string.h>

#include "common/address.h"
#include "common/message.h"
#include "common/platform.h"
#include "common/spawn.h"

void proxy_setup_clear(struct proxy_setup *setup)
{
	for (size_t i = 0; i < setup->listener_count; i++)
		closep(&setup->listeners[i].fd);
	for (size_t i = 0; i < setup->secret_count; i++) {
		free(setup->secrets[i].url);
		free(setup->secrets[i].header);
		free(setup->secrets[i].value);
	}
	free(setup->listeners);
	free(setup->secrets);
	host_secrets_clear(&setup->host_secrets);
	free(setup->authorities);
	free(setup->http_proxy);
	free(setup->https_proxy);
	free(setup->no_proxy);
	strv_clear(&setup->allow_hosts);
	frame_fds_clear(&setup->namespaces);
	closep(&setup->fd);
}

int proxy_setup_add(struct proxy_setup *setup, struct proxy_listener listener)
{
	if (array_grow(&setup->listeners, setup->listener_count, sizeof(listener)) < 0) {
		close(listener.fd);
		return -ENOMEM;
	}
	setup->listeners[setup->listener_count++] = listener;
	return 0;
}

int proxy_setup_listen(struct proxy_setup *setup, struct proxy_listener listener, uint16_t *port)
{
	_cleanup_close_ int fd = listener.fd;
	struct ip_address loopback = address_loopback(AF_INET);
	struct sockaddr_storage name;
	socklen_t size = address_to_socket(&loopback, *port, &name);
	struct sockaddr_in bound = { 0 };

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&name, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){ sizeof(bound) }) < 0)
		return negative_errno();
	listener.fd = take_fd(&fd);
	*port = ntohs(bound.sin_port);
	return proxy_setup_add(setup, listener);
}

static json_t *secret_encode(const struct proxy_secret *secret)
{
	return json_pack("[s,o,o,o]", secret->token, json_bytes(secret->url),
			 json_bytes(secret->header), json_bytes(secret->value));
}

static int secret_decode(json_t *json, struct proxy_secret *out)
{
	json_t *url, *header, *value;
	const char *token;

	if (json_unpack(json, "[s,o,o,o]", &token, &url, &header, &value) < 0 ||
	    strlen(token) != SECRET_TOKEN_SIZE || json_read_bytes(url, &out->url) < 0 ||
	    json_read_bytes(header, &out->header) < 0 || json_read_bytes(value, &out->value) < 0)
		return -EBADMSG;
	memcpy(out->token, token, sizeof(out->token));
	return out->url && out->header && out->value ? 0 : -EBADMSG;
}

/* There may be more listeners than one message can carry, so each has a message of its own. */
static int listener_send(int socket, const struct proxy_listener *listener)
{
	_cleanup_json_ json_t *body = json_pack("{s:i,s:b}", "target_port", listener->target_port,
						"inward", listener->inward);

	return message_send(socket, body, &listener->fd, 1);
}

static int listener_receive(int socket, struct proxy_setup *setup)
{
	_cleanup_(message_clear) struct message message = { 0 };
	int port, inward;

	int r = message_receive(socket, &message, NULL);
	if (r < 0)
		return r;
	if (message.fds.count != 1 ||
	    json_unpack(message.body, "{s:i,s:b}", "target_port", &port, "inward", &inward) < 0)
		return -EBADMSG;
	return proxy_setup_add(setup, (struct proxy_listener){ .fd = take_fd(&message.fds.items[0]),
							       .target_port = (uint16_t)port,
							       .inward = inward });
}

static int proxy_setup_send(int socket, const struct proxy_setup *setup)
{
	_cleanup_json_ json_t *secrets = json_array();

	for (size_t i = 0; i < setup->secret_count; i++)
		if (json_array_append_new(secrets, secret_encode(&setup->secrets[i])) < 0)
			return -ENOMEM;

	_cleanup_json_ json_t *body = json_pack(
		"{s:i,s:i,s:o,s:O,s:o,s:o,s:o,s:o,s:o}", "listeners", (int)setup->listener_count,
		"port", setup->port, "allow_hosts", json_bytes_list(&setup->allow_hosts), "secrets",
		secrets, "http_proxy", json_bytes(setup->http_proxy), "https_proxy",
		json_bytes(setup->https_proxy), "no_proxy", json_bytes(setup->no_proxy),
		"host_secrets", host_secrets_to_json(&setup->host_secrets), "authorities",
		json_bytes(setup->authorities));
	struct frame_fds fds = setup->namespaces;

	fds.items[fds.count++] = setup->fd;
	int r = message_send(socket, body, fds.items, fds.count);
	for (size_t i = 0; r >= 0 && i < setup->listener_count; i++)
		r = listener_send(socket, &setup->listeners[i]);
	return r;
}

int proxy_setup_receive(int socket, struct proxy_setup *out, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message message = { 0 };
	json_t *hosts, *secrets, *http_proxy, *https_proxy, *no_proxy;
	int listeners, port;

	int r = message_receive(socket, &message, err);
	if (r < 0)
		return r;
	if (message.fds.count == 0 ||
	    json_unpack(message.body, "{s:i,s:i,s:o,s:o,s:o,s:o,s:o}", "listeners", &listeners,
			"port", &port, "allow_hosts", &hosts, "secrets", &secrets, "http_proxy",
			&http_proxy, "https_proxy", &https_proxy, "no_proxy", &no_proxy) < 0 ||
	    json_read_bytes_list(hosts, &out->allow_hosts) < 0 ||
	    json_read_bytes(http_proxy, &out->http_proxy) < 0 ||
	    json_read_bytes(https_proxy, &out->https_proxy) < 0 ||
	    host_secrets_from_json(json_object_get(message.body, "host_secrets"),
				   &out->host_secrets) < 0 ||
	    json_read_bytes(json_object_get(message.body, "authorities"), &out->authorities) < 0 ||
	    json_read_bytes(no_proxy, &out->no_proxy) < 0)
		return error_set(err, -EBADMSG, "the proxy cannot read its setup");
	out->fd = message.fds.items[--message.fds.count];
	out->namespaces = message.fds;
	message.fds.count = 0;
	out->port = (uint16_t)port;
	out->secrets = calloc(json_array_size(secrets) + 1, sizeof(*out->secrets));
	if (!out->secrets)
		return error_oom(err);

	for (size_t i = 0; r >= 0 && i < json_array_size(secrets); i++)
		r = secret_decode(json_array_get(secrets, i), &out->secrets[out->secret_count++]);
	for (int i = 0; r >= 0 && i < listeners; i++)
		r = listener_receive(socket, out);
	return r < 0 ? error_errno(err, r, "the proxy cannot read its setup") : 0;
}

/* All that the proxy needs of our environment. Nothing secret goes this way. */
static int proxy_environment(struct strv *env, struct sbx_error *err)
{
	static const char *const names[] = { "LOCALDOMAIN", "RES_OPTIONS" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *value = getenv(names[i]);

		if (value && *value && strv_env_set(env, names[i], value) < 0)
			return error_oom(err);
	}
	return 0;
}

int proxy_start(const struct proxy_setup *setup, int lock, struct message *reply,
		struct sbx_error *err)
{
	_cleanup_strv_ struct strv env = { 0 };
	_cleanup_free_ char *program = NULL;
	int pair[2];
	pid_t pid;

	int r = find_helper("sbx-proxy", &program, err);
	if (r >= 0)
		r = proxy_environment(&env, err);
	if (r < 0)
		return r;
	r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot start the proxy");

	_cleanup_close_ int ours = pair[0], theirs = pair[1];
	const struct spawn spawn = {
		.argv = (const char *const[]){ program, NULL },
		.envp = strv_items(&env),
		.fds = (const int[]){ theirs, -1, -1, lock },
		.fd_count = 3u + (lock >= 0),
		.cwd = "/",
		.new_session = true,
	};
	r = spawn_program(&spawn, &pid, err);
	if (r < 0)
		return r;

	/* It forks and exits at once. If the fork fails, the socket hangs up. */
	spawn_wait(pid);
	closep(&theirs);

	r = proxy_setup_send(ours, setup);
	/* If it has hung up, it may have said why. */
	if (r < 0 && r != -EPIPE)
		return error_errno(err, r, "cannot start the proxy");

	r = message_receive(ours, reply, err);
	return r < 0 ? error_prefix(err, r, "cannot start the proxy") : take_fd(&ours);
}
