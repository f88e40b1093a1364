/* Collecting settings, from sbx_options_set() and from JSON. Who may set what is decided here. */
#include "launcher/policy/source.h"

#include "common/text.h"
#include "launcher/policy/environment.h"

static int source_append(struct source *source, const struct option_row *option, const char *value,
			 struct sbx_error *err)
{
	_cleanup_free_ char *copy = strdup(value);

	if (!copy || array_grow(&source->settings, source->count, sizeof(struct setting)) < 0)
		return error_oom(err);
	source->settings[source->count++] = (struct setting){ option, TAKE_PTR(copy) };
	return 0;
}

int source_add(struct source *source, const struct option_row *option, const char *value,
	       struct sbx_error *err)
{
	_cleanup_(policy_clear) struct policy blank = { 0 };

	/* Tried on a blank policy, so that a bad value is refused where it was written. */
	int r = option_apply(&(struct option_use){ option, value, .policy = &blank }, err);
	return r < 0 ? r : source_append(source, option, value, err);
}

int source_extend(struct source *source, const struct source *more, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < more->count; i++)
		r = source_append(source, more->settings[i].option, more->settings[i].value, err);
	return r;
}

void source_clear(struct source *source)
{
	for (size_t i = 0; i < source->count; i++)
		free(source->settings[i].value);
	free(source->settings);
	*source = (struct source){ 0 };
}

const char *source_value(const struct source *source, const char *key)
{
	for (size_t i = source->count; i > 0; i--)
		if (streq(source->settings[i - 1].option->key, key))
			return source->settings[i - 1].value;
	return NULL;
}

int source_values(const struct source *source, const char *key, struct strv *out,
		  struct sbx_error *err)
{
	for (size_t i = 0; i < source->count; i++) {
		const struct setting *setting = &source->settings[i];

		if (streq(setting->option->key, key) &&
		    (setting->option->field == &field_globs || !strv_contains(out, setting->value)))
			strv_add(out, setting->value);
	}
	return out->failed ? error_oom(err) : 0;
}

static int add_value(struct source *source, const struct option_row *option, const json_t *value,
		     struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;

	int r = value_from_json(option->value, option->info.argument, value, &text, err);
	return r < 0 ? r : source_add(source, option, text, err);
}

static int read_reference(const json_t *value, const char **ret_name, struct sbx_error *err)
{
	const char *type;

	if (!json_is_object(value))
		return error_set(
			err, -EINVAL,
			"expected a string, or {\"type\": \"process_env\", \"name\": ...}");

	int r = document_check_object(value, (const char *const[]){ "type", "name", NULL }, err);
	if (r >= 0)
		r = document_string(value, "type", NULL, &type, err);
	if (r < 0)
		return r;
	if (!streq(type, "process_env") && !streq(type, "os_env"))
		return error_set(err, -EINVAL, "the type '%s' is not known; use process_env", type);
	return document_string(value, "name", NULL, ret_name, err);
}

/* A reference becomes a --pass-env, which needs a grant if its source is not trusted. */
static int add_variable(const char *name, const json_t *value, void *source, struct sbx_error *err)
{
	const char *text = json_string_value(value);
	const struct option_row *option = option_by_key(text ? "env" : "pass_env");

	int r = text ? 0 : read_reference(value, &text, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *assignment = text_format("%s=%s", name, text);
	return assignment ? source_add(source, option, assignment, err) : error_oom(err);
}

static int add_member(struct source *source, const struct option_row *option, const json_t *value,
		      struct sbx_error *err)
{
	if (option->value->form == FORM_VARIABLES && !json_is_array(value))
		return document_visit_named(value, env_name_check, add_variable, source, err);
	if (!option->info.repeats || (option->value->form == FORM_NAMES && json_is_string(value)))
		return add_value(source, option, value, err);

	int r = document_check_list(value, err);
	for (size_t i = 0; r >= 0 && i < json_array_size(value); i++)
		r = add_value(source, option, json_array_get(value, i), err);
	return r;
}

static int refuse_key(const char *key, enum option_trust trust, struct sbx_error *err)
{
	const struct option_row *option = option_by_key(key);
	_cleanup_strv_ struct strv keys = { 0 };

	if (option)
		return error_set(err, -EPERM, "may not set '%s'; only the command line%s may", key,
				 option->trust == TRUST_CONFIG ? " or the config" : "");

	for (const struct option_row *row = option_table; row < option_table_end; row++)
		if (row->trust >= trust)
			strv_add(&keys, row->key);
	return keys.failed ? error_oom(err) : document_unknown_key(key, strv_items(&keys), err);
}

int source_from_json(const json_t *object, enum option_trust trust, struct source *out,
		     struct sbx_error *err)
{
	const char *key;
	json_t *value;

	int r = document_check_object(object, NULL, err);
	if (r < 0)
		return r;
	json_object_foreach((json_t *)object, key, value) {
		const struct option_row *option = option_by_key(key);

		if (!option || option->trust < trust)
			return refuse_key(key, trust, err);
		r = add_member(out, option, value, err);
		if (r < 0)
			return error_prefix(err, r, "%s", key);
	}
	return 0;
}

int source_from_untrusted(json_t *document, struct source *out, struct sbx_error *err)
{
	json_object_del(document, "$schema");
	return source_from_json(document, TRUST_MANIFEST, out, err);
}
