#include "launcher/policy/settings_merge.h"

#include "common/name.h"
#include "common/text.h"

/* Appends the value of the variable whose name is at @name. Returns what follows it, or NULL. */
static const char *expand_one(const char *name, const struct strv *variables, struct buffer *out)
{
	size_t size = strspn(name, ALPHANUMERIC "_"), wanted = SIZE_MAX;
	_cleanup_free_ char *copy = strndup(name, size);
	const char *value = copy ? strv_env_get(variables, copy) : NULL;
	char *end = (char *)name + size;

	out->failed |= !copy;
	if (*end == ':')
		wanted = strtoul(end + 1, &end, 10);
	if (!value || *end != '}')
		return NULL;
	buffer_append_string(out, value + (wanted < strlen(value) ? strlen(value) - wanted : 0));
	return end + 1;
}

char *settings_expand(const char *text, const struct strv *variables)
{
	_cleanup_buffer_ struct buffer out = { 0 };

	buffer_append(&out, "", 0);
	while (*text) {
		const char *rest = text_after(text, "${");

		rest = rest ? expand_one(rest, variables, &out) : NULL;
		if (!rest)
			buffer_append(&out, text, 1);
		text = rest ? rest : text + 1;
	}
	return buffer_take(&out);
}

/* NULL without memory. */
static json_t *expanded_copy(const json_t *value, const struct strv *variables)
{
	if (json_is_string(value)) {
		_cleanup_free_ char *text = settings_expand(json_string_value(value), variables);

		return text ? json_text(text) : NULL;
	}
	if (!json_is_object(value) && !json_is_array(value))
		return json_deep_copy(value);

	_cleanup_json_ json_t *copy = json_is_object(value) ? json_object() : json_array();
	for (size_t i = 0; i < json_array_size(value); i++)
		if (json_array_append_new(copy, expanded_copy(json_array_get(value, i), variables)))
			return NULL;
	return settings_merge(copy, value, true, variables) < 0 ? NULL : TAKE_PTR(copy);
}

int settings_merge(json_t *settings, const json_t *more, bool overrides,
		   const struct strv *variables)
{
	const char *written;
	json_t *value;

	json_object_foreach((json_t *)more, written, value) {
		_cleanup_free_ char *expanded = settings_expand(written, variables);
		_cleanup_json_ json_t *name = expanded ? json_text(expanded) : NULL;
		if (!name)
			return -ENOMEM;

		const char *key = json_string_value(name);
		json_t *present = json_object_get(settings, key);
		int r = 0;

		if (json_is_object(present) && json_is_object(value))
			r = settings_merge(present, value, overrides, variables);
		else if (!present || overrides)
			r = json_object_set_new(settings, key, expanded_copy(value, variables));
		if (r < 0)
			return -ENOMEM;
	}
	return 0;
}
