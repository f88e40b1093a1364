/*
 * A sandbox may have edited a file, such as .env, that is hidden from it since it became open.
 * `status` does not list that edit, because a server's caller could ask, but it is work.
 */
#pragma once

#include "launcher/state/sandbox.h"

/* Adds the paths of such edits to @out. */
int hidden_edits_find(const struct sbx_sandbox *sandbox, struct strv *out, struct sbx_error *err);
/* The same. If there are any, a notice says how to get at them. */
int hidden_edits_announce(const struct sbx_sandbox *sandbox, struct strv *out,
			  struct sbx_error *err);
