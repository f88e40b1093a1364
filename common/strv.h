/* Lists of owned strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/cleanup.h"

/* Starts zeroed. A NULL follows the last item. @failed is sticky, as in struct buffer. */
struct strv {
	char **items;
	size_t count;
	bool failed;
};

#define STRV_FOREACH(item, list)                                                                   \
	for (const char *const *item##_at = strv_items(list), *(item); ((item) = *item##_at);      \
	     item##_at++)

/* These return 0 or -ENOMEM. */
int strv_add(struct strv *list, const char *text);
/* Takes @text, even on failure. NULL is a failed allocation. */
int strv_add_owned(struct strv *list, char *text);
_printf_(2, 3) int strv_addf(struct strv *list, const char *format, ...);
int strv_add_unique(struct strv *list, const char *text);
/* @texts ends with NULL, and may be NULL. */
int strv_extend(struct strv *list, const char *const *texts);
#define strv_add_all(list, ...) strv_extend(list, (const char *const[]){ __VA_ARGS__, NULL })
/* Adds the pieces of @text between each @separator, leaving out empty ones. */
int strv_split(struct strv *list, const char *text, char separator);

/* Never NULL, so it serves as an argv. */
const char *const *strv_items(const struct strv *list);
bool strv_contains(const struct strv *list, const char *text);
/* By bytes. */
void strv_sort(struct strv *list);
/* The same, and drops each item that repeats. */
void strv_sort_unique(struct strv *list);
/* As strv_contains(), for a list that is sorted. */
bool strv_sorted_contains(const struct strv *list, const char *text);
void strv_clear(struct strv *list);

#define _cleanup_strv_ _cleanup_(strv_clear)

/* For a list of NAME=VALUE: the value or NULL; and setting one, in place of an earlier one. */
const char *strv_env_get(const struct strv *env, const char *name);
int strv_env_set(struct strv *env, const char *name, const char *value);
int strv_env_put(struct strv *env, const char *assignment);
