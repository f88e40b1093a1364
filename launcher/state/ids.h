/* The ids of sandboxes and jobs. Each becomes part of a path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum {
	SANDBOX_TOKEN_SIZE = 8,
};

/* A sandbox's id is PLUGIN_TOKEN. This makes a random token. */
int sandbox_token_new(char token[static SANDBOX_TOKEN_SIZE + 1], struct sbx_error *err);
bool sandbox_id_is_valid(const char *id);
/* True for every id if @plugin is NULL. */
bool sandbox_id_has_plugin(const char *id, const char *plugin);
/* Whether @ref is the start of @id, or four or more characters from the start of its token. */
bool sandbox_id_has_prefix(const char *id, const char *ref);

/* job-UUID */
int job_id_new(char **ret, struct sbx_error *err);
bool job_id_is_valid(const char *id);

/* FNV-1a. It is part of the formats: it numbers locks, and keys the denial log. */
uint64_t hash_bytes(const void *data, size_t size);
