/* Starting sbx-mounter. It is sent {"dir", "read_only"}, and answers {} once it has mounted. */
#pragma once

#include "launcher/ipc/keeper.h"

/* The mounter shares the attached connection of @link, which the caller may then close. */
int mounter_start(const struct sbx_sandbox *sandbox, const struct keeper_link *link,
		  const char *dir, bool read_only, struct sbx_error *err);

/* The mounter's end. */

enum {
	MOUNTER_FD_CALLER = 3,
	MOUNTER_FD_KEEPER,
	MOUNTER_FD_ROOT,
	MOUNTER_FD_LOCK,	 /* holds SANDBOX_LOCK_MOUNTER */
	MOUNTER_FD_UNMOUNT_LOCK, /* holds SANDBOX_LOCK_MOUNTER_UNMOUNT
				  */
	MOUNTER_FD_COUNT,
};

int mounter_receive_request(char **ret_dir, bool *ret_read_only, struct sbx_error *err);
/* @failure is NULL if it has mounted. Closes MOUNTER_FD_CALLER. */
void mounter_answer(const struct sbx_error *failure);
