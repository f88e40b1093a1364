/* JSON as people save it: configs, manifests and requests. */
#pragma once

#include "common/json.h"

enum {
	DOCUMENT_SIZE_LIMIT = 1 << 20,
	DOCUMENT_LIST_LIMIT = 4096,
};

/* One object, in UTF-8, or in UTF-16 with its byte order mark. No key may repeat. */
int document_parse(const char *data, size_t size, json_t **ret, struct sbx_error *err);
/* The same from a file. An error does not name it. */
int document_read(const char *path, json_t **ret, struct sbx_error *err);

/* Fails, naming the one of @keys that is nearest to @key. */
int document_unknown_key(const char *key, const char *const *keys, struct sbx_error *err);
/* Checks that @value is an object; with @keys, one that has no other key. */
int document_check_object(const json_t *value, const char *const *keys, struct sbx_error *err);

typedef int name_check_fn(const char *name, struct sbx_error *err);
typedef int member_fn(const char *name, const json_t *value, void *userdata, struct sbx_error *err);
/* For an object whose keys are names that its author chose. An error of @visit gets the name. */
int document_visit_named(const json_t *object, name_check_fn *check_name, member_fn *visit,
			 void *userdata, struct sbx_error *err);

/* Checks that @value is a list of bounded length. */
int document_check_list(const json_t *value, struct sbx_error *err);
/* Checks that @value is such a list of strings, none of them empty. */
int document_check_strings(const json_t *value, struct sbx_error *err);
/* As in a JSON Schema, 100.0 and 1e2 are whole numbers too. */
bool document_whole_number(const json_t *value, json_int_t *ret);
/* Reads the string at @key. Without a @fallback it must be there. */
int document_string(const json_t *object, const char *key, const char *fallback, const char **ret,
		    struct sbx_error *err);
