/*
 * The formats of package managers' settings. Each is read into a JSON object, and written from one.
 * No error repeats any of the text, which may hold a password.
 */
#pragma once

#include "common/json.h"

enum {
	TOOL_FORMAT_DEPTH_LIMIT = 32,
};

/* Fills the empty object @out. A NUL follows @text. */
typedef int tool_format_reader(const char *text, size_t size, json_t *out, struct sbx_error *err);

struct tool_format {
	const char *name;
	tool_format_reader *read;
	/* For objects, lists, strings and booleans, as its reader makes them. */
	void (*write)(json_t *settings, struct buffer *out);
};

/* NULL if there is none of that name. */
const struct tool_format *tool_format_find(const char *name);

/* For tool_format.c. These take UTF-8 without a byte order mark or a NUL. */
int toml_read(const char *text, json_t *out, struct sbx_error *err);
void toml_write(json_t *settings, struct buffer *out);

/* In sbx-formats.so. */
__attribute__((visibility("default"))) tool_format_reader formats_read_xml, formats_read_yaml;
