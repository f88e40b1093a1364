/*
 * Starting sbx-proxy. Its descriptor 0 is a socket, on which it gets one message with one
 * descriptor, then one frame for each socket that it is to listen on. It answers when it serves.
 *
 *   {"egress": {"port", "rules", "secrets": [{"token", "url", "header", "value"}], "http_proxy",
 *               "https_proxy", "no_proxy"}}
 *	with the sandbox's denial log, and one listener. It ends when descriptor 0 hangs up.
 *
 *   {"ports": [{"port", "inward"}]}
 *	with a connection to the keeper, and a listener for each entry. It ends with the keeper.
 */
#pragma once

#include "common/json.h"

/* What the sandbox has in place of a secret: this, then the token. */
#define SECRET_PLACEHOLDER "sbx-placeholder-"

enum {
	SECRET_TOKEN_SIZE = 32,
};

/* Returns our end of the socket. The proxy is no child of ours. NULL @orders are -ENOMEM. */
int proxy_launch(const json_t *orders, int fd, const int *listeners, size_t listener_count,
		 struct sbx_error *err);

/* Makes the TCP @socket listen on 127.0.0.1. A *@port of 0 becomes a free one. */
int listen_on_loopback(int socket, uint16_t *port);
