/* Lists of strings, and lists of NAME=VALUE. */
#include "common/strv.h"

#include "common/text.h"

int strv_add_owned(struct strv *list, char *text)
{
	/* The closing NULL counts as an item of the array. */
	if (!text || list->failed ||
	    array_grow(&list->items, list->count + 1, sizeof(char *)) < 0) {
		free(text);
		list->failed = true;
		return -ENOMEM;
	}
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
	return 0;
}

int strv_add(struct strv *list, const char *text)
{
	return strv_add_owned(list, strdup(text));
}

int strv_addf(struct strv *list, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	return strv_add_owned(list, text);
}

static int status(const struct strv *list)
{
	return list->failed ? -ENOMEM : 0;
}

int strv_add_unique(struct strv *list, const char *text)
{
	return strv_contains(list, text) ? status(list) : strv_add(list, text);
}

int strv_extend(struct strv *list, const char *const *texts)
{
	for (; texts && *texts; texts++)
		strv_add(list, *texts);
	return status(list);
}

int strv_split(struct strv *list, const char *text, char separator)
{
	while (*text) {
		size_t size = strcspn(text, (const char[]){ separator, '\0' });

		if (size > 0)
			strv_add_owned(list, strndup(text, size));
		text += size + (text[size] != '\0');
	}
	return status(list);
}

const char *const *strv_items(const struct strv *list)
{
	static const char *const none[] = { NULL };

	return list->items ? (const char *const *)list->items : none;
}

bool strv_contains(const struct strv *list, const char *text)
{
	return text_index(text, strv_items(list)) >= 0;
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(struct strv *list)
{
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(char *), compare);
}

void strv_sort_unique(struct strv *list)
{
	size_t kept = 0;

	strv_sort(list);
	for (size_t i = 0; i < list->count; i++) {
		char *item = TAKE_PTR(list->items[i]);

		if (kept > 0 && strcmp(item, list->items[kept - 1]) == 0)
			free(item);
		else
			list->items[kept++] = item;
	}
	list->count = kept;
}

bool strv_sorted_contains(const struct strv *list, const char *text)
{
	return bsearch(&text, strv_items(list), list->count, sizeof(char *), compare);
}

void strv_clear(struct strv *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strv){ 0 };
}

/* @name ends at its NUL, or at an equals sign. */
static char **find_variable(const struct strv *env, const char *name)
{
	size_t size = strcspn(name, "=");

	for (size_t i = 0; i < env->count; i++)
		if (strncmp(env->items[i], name, size) == 0 && env->items[i][size] == '=')
			return &env->items[i];
	return NULL;
}

const char *strv_env_get(const struct strv *env, const char *name)
{
	char **slot = find_variable(env, name);

	return slot ? strchr(*slot, '=') + 1 : NULL;
}

static int put_owned(struct strv *env, char *assignment)
{
	char **slot = assignment ? find_variable(env, assignment) : NULL;

	if (!slot)
		return strv_add_owned(env, assignment);
	free(*slot);
	*slot = assignment;
	return status(env);
}

int strv_env_set(struct strv *env, const char *name, const char *value)
{
	return put_owned(env, text_format("%s=%s", name, value));
}

int strv_env_put(struct strv *env, const char *assignment)
{
	return put_owned(env, strdup(assignment));
}
