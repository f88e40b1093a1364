/* Strings: comparing, formatting, and making untrusted bytes fit to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/buffer.h"

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* The same where either may be NULL, which equals only itself. */
static inline bool streq_or_null(const char *a, const char *b)
{
	return a && b ? streq(a, b) : a == b;
}

/* Unlike tolower(), it does not depend on the locale. */
static inline char ascii_lower(char byte)
{
	return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

/* What follows @prefix in @text, or NULL if @text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
	size_t size = strlen(prefix);

	return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

/* The same, in either case of ASCII letters. */
const char *text_after_any_case(const char *text, const char *prefix);

/* Unlike strchr(), it does not find NUL in @set. */
static inline bool byte_is_one_of(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), suffix_size = strlen(suffix);

	return size >= suffix_size && memcmp(text + size - suffix_size, suffix, suffix_size) == 0;
}

/* Where @text is in @texts, which end with NULL; or -1. */
int text_index(const char *text, const char *const *texts);

/* Frees *@field, and puts a copy of @text there. 0 or -ENOMEM. */
int text_replace(char **field, const char *text);

/* NULL if memory runs out. */
_printf_(1, 2) char *text_format(const char *format, ...);
_printf_(1, 0) char *text_vformat(const char *format, va_list arguments);

/* The size of the well-formed character at the start of @data, or 0 if there is none. */
size_t utf8_decode(const char *data, size_t size, uint32_t *ret_point);
bool utf8_is_valid(const char *data, size_t size);
/* How many bytes at the end of @data are the start of a character that was cut: 0 to 3. */
size_t utf8_unfinished_tail(const char *data, size_t size);
/* The size of the byte order mark at the start of @data: 3 or 0. */
size_t utf8_mark_size(const char *data, size_t size);

/* Appends @data with U+FFFD for each byte that is not UTF-8. */
int text_append_utf8(struct buffer *out, const char *data, size_t size);
/* Appends @data with control characters, direction overrides and stray bytes as C escapes. */
int text_append_printable(struct buffer *out, const char *data, size_t size);
/*
 * The same for text that a person is to judge. Tabs stay, and a character that takes no room or
 * passes for a space is written as <U+200B>.
 */
int text_append_visible(struct buffer *out, const char *data, size_t size);
/* How many bytes at the start of @data that leaves as they are. */
size_t text_visible_prefix(const char *data, size_t size);
/* Appends @path as git shows it: as it is, or in double quotes with C escapes. */
int text_append_quoted(struct buffer *out, const char *path);
/* The same as a new string. NULL if memory runs out. */
char *text_quote(const char *path);

/* The one of @candidates that @word most likely misspells, or NULL if none is close. */
const char *text_nearest(const char *word, const char *const *candidates);
