/* Collecting settings, from sbx_options_set() and from JSON. Who may set what is decided here. */
#include "launcher/policy/source.h"

#include <stdio.h>

#include "common/document.h"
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

/* Tries the value on a blank draft, so that a bad one is refused where it was written. */
static int source_add(struct source *source, const struct option_row *option, const char *value,
		      struct sbx_error *err)
{
	_cleanup_(draft_clear) struct draft blank = { 0 };

	int r = option->set(&blank, value, err);
	return r < 0 ? r : source_append(source, option, value, err);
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

static int add_value(struct source *source, const struct option_row *option, const json_t *value,
		     struct sbx_error *err)
{
	json_int_t number;
	char digits[24];

	if (option->form == FORM_FLAG) {
		if (!json_is_boolean(value))
			return error_set(err, -EINVAL, "expected true or false");
		return source_add(source, option, json_is_true(value) ? "true" : "false", err);
	}
	if (option->form == FORM_NUMBER && document_whole_number(value, &number)) {
		snprintf(digits, sizeof(digits), "%" JSON_INTEGER_FORMAT, number);
		return source_add(source, option, digits, err);
	}
	if (!json_is_string(value))
		return error_set(err, -EINVAL, "expected %s, as a string%s", option->info.argument,
				 option->form == FORM_NUMBER ? " or a whole number" : "");
	return source_add(source, option, json_string_value(value), err);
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
	if (option->form == FORM_VARIABLES && !json_is_array(value))
		return document_visit_named(value, env_name_check, add_variable, source, err);
	if (!option->info.repeats || (option->form == FORM_NAMES && json_is_string(value)))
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

	for (size_t i = 0; (option = option_at(i)); i++)
		if (option->key && option->trust >= trust)
			strv_add(&keys, option->key);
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

int sbx_options_new(struct sbx_options **ret, struct sbx_error *err)
{
	struct sbx_options *options = calloc(1, sizeof(*options));

	if (!options)
		return error_oom(err);
	*ret = options;
	return 0;
}

void sbx_options_free(struct sbx_options *options)
{
	if (!options)
		return;
	source_clear(&options->own);
	for (size_t i = 0; i < options->request_count; i++)
		source_clear(&options->requests[i]);
	free(options->requests);
	free(options);
}

static int source_copy(const struct source *from, struct source *out, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < from->count; i++)
		r = source_append(out, from->settings[i].option, from->settings[i].value, err);
	return r;
}

/* Moves @request into @options. */
static int append_request(struct sbx_options *options, struct source *request,
			  struct sbx_error *err)
{
	if (array_grow(&options->requests, options->request_count, sizeof(*request)) < 0)
		return error_oom(err);
	options->requests[options->request_count++] = *request;
	*request = (struct source){ 0 };
	return 0;
}

int sbx_options_copy(const struct sbx_options *options, struct sbx_options **ret,
		     struct sbx_error *err)
{
	struct sbx_options *copy;

	int r = sbx_options_new(&copy, err);
	if (r < 0)
		return r;

	r = source_copy(&options->own, &copy->own, err);
	for (size_t i = 0; r >= 0 && i < options->request_count; i++) {
		_cleanup_source_ struct source request = { 0 };

		r = source_copy(&options->requests[i], &request, err);
		if (r >= 0)
			r = append_request(copy, &request, err);
	}
	if (r < 0) {
		sbx_options_free(copy);
		return r;
	}
	*ret = copy;
	return 0;
}

int sbx_options_set(struct sbx_options *options, const char *name, const char *value,
		    struct sbx_error *err)
{
	const struct option_row *option;

	int r = option_by_name(name, value, SBX_OPTION_POLICY, &option, err);
	if (r < 0)
		return r;
	r = source_add(&options->own, option, value ? value : "true", err);
	return r < 0 ? error_prefix(err, r, "--%s", name) : 0;
}

int sbx_options_add_request(struct sbx_options *options, const char *json, size_t size,
			    struct sbx_error *err)
{
	_cleanup_source_ struct source request = { 0 };
	_cleanup_json_ json_t *document = NULL;

	int r = document_parse(json, size, &document, err);
	if (r >= 0)
		r = source_from_untrusted(document, &request, err);
	if (r < 0)
		return error_prefix(err, r, "the request");
	return append_request(options, &request, err);
}
