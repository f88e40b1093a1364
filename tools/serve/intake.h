/* What the server reads from a connection, and what it leaves unread. */
#pragma once

#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>

#include "tools/serve/access.h"

enum {
	HEAD_MAX_BYTES = 64 << 10,
};

/* Bounds what a new @connection can make us hold: without the token, one head. */
void intake_guard(struct bufferevent *connection, struct access *access);

/* -EINVAL unless the body that libevent has read is the whole content, as it was meant. */
int intake_check_body_headers(const struct evkeyvalq *headers, struct sbx_error *err);

/*
 * For a connection that is about to close with a refusal. Many clients read nothing until they
 * have sent all, and would see only a broken pipe, so for a while their input is read and dropped.
 */
void intake_discard_rest(struct bufferevent *connection);
