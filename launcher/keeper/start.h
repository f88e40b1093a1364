/* keeper_attach() in two halves, so that a launch can do other work while a keeper starts. */
#pragma once

#include "launcher/keeper/link.h"

struct keeper_request {
	int socket;
	pid_t starter; /* if we started the keeper: its first process, to be reaped */
	int start_lock;
};

/* clang-format off */
#define KEEPER_REQUEST_INIT { .socket = -1, .starter = 0, .start_lock = -1 }
/* clang-format on */

int keeper_attach_begin(struct sbx_sandbox *sandbox, struct keeper_request *out,
			struct sbx_error *err);
int keeper_attach_finish(struct sbx_sandbox *sandbox, struct keeper_request *request,
			 struct keeper_link *out, struct sbx_error *err);
void keeper_request_clear(struct keeper_request *request);
