/*
 * The formats of other tools' settings. Each is read into a JSON object, and written from one.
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
	/* For what its reader makes. */
	void (*write)(json_t *settings, struct buffer *out);
};

/* NULL if there is none of that name. */
const struct tool_format *tool_format_find(const char *name);

/*
 * The first of the list @paths that starts with "/" or "~", or with a $VARIABLE that is set. Leaves
 * *@ret alone if there is none.
 */
int tool_settings_find(const json_t *paths, char **ret, struct sbx_error *err);

/* For tool_format.c. The readers take UTF-8 without a byte order mark or a NUL. */
int ini_read(const char *text, json_t *out, struct sbx_error *err);
void ini_write(json_t *settings, struct buffer *out);
int lines_read(const char *text, json_t *out, struct sbx_error *err);
void lines_write(json_t *settings, struct buffer *out);
int lenient_json_read(const char *text, json_t *out, struct sbx_error *err);
int toml_read(const char *text, json_t *out, struct sbx_error *err);
void toml_write(json_t *settings, struct buffer *out);

/* In sbx-formats.so. */
__attribute__((visibility("default"))) tool_format_reader formats_read_xml, formats_read_yaml;
