/* What jansson lacks for our data: bytes that are not UTF-8, and lists of strings. */
#pragma once

#include <jansson.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/strv.h"

#define _cleanup_json_ _cleanup_(json_decrefp)

/* A string for a report: bytes that are not UTF-8 become U+FFFD. NULL gives null. */
json_t *json_text(const char *text);
json_t *json_text_sized(const char *data, size_t size);
json_t *json_text_list(const struct strv *list);

/* A number for a report, where 0 stands for none. */
static inline json_t *json_unless_zero(uint64_t number)
{
	return number ? json_integer((json_int_t)number) : json_null();
}

/*
 * A value that keeps every byte, for what we read back ourselves: a string if @text is UTF-8, else
 * {"hex": "..."}. NULL gives null, and null or an absent value reads as NULL, or as an empty list.
 */
json_t *json_bytes(const char *text);
json_t *json_bytes_list(const struct strv *list);
/* 0, -EBADMSG or -ENOMEM. */
int json_read_bytes(const json_t *value, char **ret);
int json_read_bytes_list(const json_t *value, struct strv *out);
/* The form {"hex": "..."} alone, for data that may hold a NUL. */
json_t *json_binary(const char *data, size_t size);
int json_read_binary(const json_t *value, struct buffer *out);

/*
 * jansson takes up to JSON_VALUE_BYTES for a value that is two bytes of text. So the values of a
 * text that is not ours are counted before it is parsed, and bounded.
 */
enum {
	JSON_MAX_VALUES = 100000,
	JSON_VALUE_BYTES = 256,
};

/* At least as many as the values that parsing @text would make, even if it is not JSON. */
size_t json_count_values(const char *text, size_t size);
/* -E2BIG past JSON_MAX_VALUES. @what names the text in the message. */
int json_check_value_count(const char *text, size_t size, const char *what, struct sbx_error *err);

/* Compact text. @value NULL is a failed allocation, so the result of json_pack() can go in. */
int json_to_text(const json_t *value, char **ret, struct sbx_error *err);
/* Appends that text and a newline. On failure @to has failed. */
int json_append_line(struct buffer *to, const json_t *value, struct sbx_error *err);
