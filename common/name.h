/* Names that users choose. Those that pass are safe as part of a path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

#define ALPHANUMERIC "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
	NAME_MAX_SIZE = 64,
};

/* Letters, digits, ".", "_" and "-", starting with a letter or a digit. */
bool name_is_valid(const char *name);
int name_check(const char *name, struct sbx_error *err);

/* A plugin's name has no "_", since that ends it in an id. The first takes @size bytes of @text. */
bool plugin_name_is_valid(const char *text, size_t size);
int plugin_name_check(const char *plugin, struct sbx_error *err);

/* Whether the variable NAME or NAME=VALUE decides which program or library is loaded. */
bool variable_selects_code(const char *variable);
