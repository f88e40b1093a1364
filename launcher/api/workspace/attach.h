/* Attaching to a sandbox's keeper, which is started on demand. */
#pragma once

#include "launcher/ipc/keeper.h"

struct keeper_attachment {
	int socket;
	bool started; /* we started the keeper */
	int start_lock;
	struct strv masks; /* the host's, if they were collected to start the keeper */
};

/* clang-format off */
#define KEEPER_ATTACHMENT_INIT { .socket = -1, .start_lock = -1 }
/* clang-format on */

/* keeper_attach() in two halves, so that a launch can do other work while a keeper starts. */
int keeper_attach_begin(struct sbx_sandbox *sandbox, struct keeper_attachment *out,
			struct sbx_error *err);
int keeper_attach_finish(struct sbx_sandbox *sandbox, struct keeper_attachment *request,
			 struct keeper_link *out, struct sbx_error *err);
void keeper_attachment_clear(struct keeper_attachment *request);

/*
 * Starts the keeper and does not wait. It ends again if nobody attaches within seconds. If it
 * fails, the next to attach tries again, and is told why.
 */
void keeper_start_early(struct sbx_sandbox *sandbox);

/* Starts the keeper if need be. Host edits made before the call show through the link. */
int keeper_attach(struct sbx_sandbox *sandbox, struct keeper_link *out, struct sbx_error *err);

/* For an attached caller: a connection to the sandbox's proxy, which is started if need be. */
int proxy_attach(struct sbx_sandbox *sandbox, const struct keeper_link *keeper,
		 struct sbx_error *err);

enum {
	MAX_LOCK_PAUSE_MS = 16, /* between tries at a lock */
};

/* Takes SANDBOX_LOCK_WRITER from a keeper that is ending. -ETIMEDOUT if that is stuck. */
int writer_lock_take(int locks, struct sbx_error *err);
