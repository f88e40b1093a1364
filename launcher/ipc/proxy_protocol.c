/* Both ends of the messages that set a proxy up. */
#include "launcher/ipc/proxy.h"

#include <string.h>

void proxy_setup_clear(struct proxy_setup *setup)
{
	for (size_t i = 0; i < setup->secret_count; i++) {
		free(setup->secrets[i].url);
		free(setup->secrets[i].header);
		free(setup->secrets[i].value);
	}
	free(setup->secrets);
	host_secrets_clear(&setup->host_secrets);
	free(setup->authorities);
	free(setup->http_proxy);
	free(setup->https_proxy);
	free(setup->no_proxy);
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

json_t *proxy_setup_encode(const struct proxy_setup *setup)
{
	_cleanup_json_ json_t *secrets = json_array();

	for (size_t i = 0; i < setup->secret_count; i++)
		if (json_array_append_new(secrets, secret_encode(&setup->secrets[i])) < 0)
			return NULL;
	return json_pack("{s:i,s:O,s:o,s:o,s:o,s:o,s:o}", "port", setup->port, "secrets", secrets,
			 "http_proxy", json_bytes(setup->http_proxy), "https_proxy",
			 json_bytes(setup->https_proxy), "no_proxy", json_bytes(setup->no_proxy),
			 "host_secrets", host_secrets_to_json(&setup->host_secrets), "authorities",
			 json_bytes(setup->authorities));
}

int proxy_setup_decode(json_t *json, struct proxy_setup *out, struct sbx_error *err)
{
	json_t *secrets, *http_proxy, *https_proxy, *no_proxy;
	int port, r = 0;

	if (json_unpack(json, "{s:i,s:o,s:o,s:o,s:o}", "port", &port, "secrets", &secrets,
			"http_proxy", &http_proxy, "https_proxy", &https_proxy, "no_proxy",
			&no_proxy) < 0 ||
	    json_read_bytes(http_proxy, &out->http_proxy) < 0 ||
	    json_read_bytes(https_proxy, &out->https_proxy) < 0 ||
	    host_secrets_from_json(json_object_get(json, "host_secrets"), &out->host_secrets) < 0 ||
	    json_read_bytes(json_object_get(json, "authorities"), &out->authorities) < 0 ||
	    json_read_bytes(no_proxy, &out->no_proxy) < 0)
		return error_set(err, -EBADMSG, "the proxy cannot read its setup");
	out->port = (uint16_t)port;
	out->secrets = calloc(json_array_size(secrets) + 1, sizeof(*out->secrets));
	if (!out->secrets)
		return error_oom(err);

	for (size_t i = 0; r >= 0 && i < json_array_size(secrets); i++)
		r = secret_decode(json_array_get(secrets, i), &out->secrets[out->secret_count++]);
	return r < 0 ? error_errno(err, r, "the proxy cannot read its setup") : 0;
}

void proxy_start_clear(struct proxy_start *start)
{
	for (size_t i = 0; i < PROXY_FD_COUNT; i++)
		closep(&start->fds[i]);
	for (size_t i = 0; i < start->port_count; i++)
		closep(&start->ports[i].listener);
	free(start->ports);
	strv_clear(&start->allow_hosts);
	frame_fds_clear(&start->namespaces);
}

int proxy_start_add_port(struct proxy_start *start, struct proxy_port port)
{
	if (array_grow(&start->ports, start->port_count, sizeof(port)) < 0) {
		close(port.listener);
		return -ENOMEM;
	}
	start->ports[start->port_count++] = port;
	return 0;
}

/* There may be more ports than one message can carry, so each has a message of its own. */
static int port_send(int socket, const struct proxy_port *port)
{
	_cleanup_json_ json_t *body =
		json_pack("{s:i,s:b}", "target", port->target, "inward", port->inward);

	return message_send(socket, body, &port->listener, 1);
}

static int port_receive(int socket, struct proxy_start *start)
{
	_cleanup_(message_clear) struct message message = { 0 };
	int target, inward;

	int r = message_receive(socket, &message, NULL);
	if (r < 0)
		return r;
	if (message.fds.count != 1 ||
	    json_unpack(message.body, "{s:i,s:b}", "target", &target, "inward", &inward) < 0)
		return -EBADMSG;
	return proxy_start_add_port(start, (struct proxy_port){ take_fd(&message.fds.items[0]),
								(uint16_t)target, inward });
}

int proxy_start_send(int socket, const struct proxy_start *start, const struct proxy_setup *setup)
{
	_cleanup_json_ json_t *body =
		json_pack("{s:i,s:o,s:o}", "ports", (int)start->port_count, "allow_hosts",
			  json_bytes_list(&start->allow_hosts), "setup", proxy_setup_encode(setup));
	struct frame_fds fds = start->namespaces;

	for (size_t i = 0; i < PROXY_FD_COUNT; i++)
		fds.items[fds.count++] = start->fds[i];

	int r = message_send(socket, body, fds.items, fds.count);
	for (size_t i = 0; r >= 0 && i < start->port_count; i++)
		r = port_send(socket, &start->ports[i]);
	return r;
}

int proxy_start_receive(int socket, struct proxy_start *out, struct proxy_setup *out_setup,
			struct sbx_error *err)
{
	_cleanup_(message_clear) struct message message = { 0 };
	json_t *hosts, *setup;
	int ports;

	int r = message_receive(socket, &message, err);
	if (r < 0)
		return r;
	if (message.fds.count < PROXY_FD_COUNT ||
	    json_unpack(message.body, "{s:i,s:o,s:o}", "ports", &ports, "allow_hosts", &hosts,
			"setup", &setup) < 0 ||
	    json_read_bytes_list(hosts, &out->allow_hosts) < 0)
		r = -EBADMSG;
	for (size_t i = PROXY_FD_COUNT; r >= 0 && i-- > 0;)
		out->fds[i] = message.fds.items[--message.fds.count];
	for (int i = 0; r >= 0 && i < ports; i++)
		r = port_receive(socket, out);
	if (r < 0)
		return error_errno(err, r, "the proxy cannot read its setup");

	out->namespaces = message.fds;
	message.fds.count = 0;
	return proxy_setup_decode(setup, out_setup, err);
}
