/* One table of types serves the checks, their messages and the schemas. */
#include "tools/service/fields.h"

#include <sys/param.h>

#include "common/text.h"
#include "tools/cli/arguments.h"

static bool is_text(json_t *value)
{
	return json_is_string(value) &&
	       strlen(json_string_value(value)) == json_string_length(value);
}

static bool is_data(json_t *value)
{
	return json_is_string(value);
}

static bool is_text_list(json_t *value)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!is_text(json_array_get(value, i)))
			return false;
	return json_is_array(value);
}

static bool is_text_map(json_t *value)
{
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
		if (!is_text(json_object_iter_value(at)))
			return false;
	return json_is_object(value);
}

/* Every double from here on is a whole number. */
#define WHOLE_FROM 0x1p53

/* Some languages can only write 1000 as 1000.0. */
static bool is_number(json_t *value)
{
	double number = json_number_value(value);

	return json_is_number(value) && number >= 0 &&
	       (number >= WHOLE_FROM || number == (double)(uint64_t)number);
}

static bool is_switch(json_t *value)
{
	return json_is_boolean(value);
}

static const struct {
	bool (*accepts)(json_t *value);
	const char *wanted;
	const char *schema;
	size_t max_entries; /* bounds work that cannot be cancelled */
} types[] = {
	[FIELD_TEXT] = { is_text, "a string without NUL", "{\"type\": \"string\"}", 0 },
	[FIELD_DATA] = { is_data, "a string", "{\"type\": \"string\"}", 0 },
	[FIELD_TEXT_LIST] = { is_text_list, "a list of strings without NUL",
			      "{\"type\": \"array\", \"items\": {\"type\": \"string\"}}",
			      LIST_MAX_ENTRIES },
	[FIELD_TEXT_MAP] = { is_text_map, "an object of strings without NUL",
			     "{\"type\": \"object\", "
			     "\"additionalProperties\": {\"type\": \"string\"}}",
			     4096 },
	[FIELD_NUMBER] = { is_number, "a whole number, 0 or more",
			   "{\"type\": \"integer\", \"minimum\": 0}", 0 },
	[FIELD_SWITCH] = { is_switch, "true or false", "{\"type\": \"boolean\"}", 0 },
	[FIELD_OBJECT] = { .schema = "{\"type\": \"object\"}" },
	[FIELD_OBJECT_LIST] = { .schema = "{\"type\": \"array\"}" },
};

int fields_parse(const char *text, size_t size, json_t **ret, struct sbx_error *err)
{
	json_error_t error;

	int r = json_check_value_count(text, size, "the request", err);
	if (r < 0)
		return r;

	size_t mark = utf8_mark_size(text, size);
	json_t *json =
		json_loadb(text + mark, size - mark,
			   JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);

	if (!json && json_error_code(&error) == json_error_out_of_memory)
		return error_oom(err);
	if (!json)
		return error_set(err, -EINVAL, "the request is not JSON: %s (line %d, column %d)",
				 error.text, error.line, error.column);
	*ret = json;
	return 0;
}

size_t fields_parsed_bytes(const char *text, size_t size)
{
	size_t count = json_count_values(text, size);

	return size + (count > JSON_MAX_VALUES ? 0 : count * JSON_VALUE_BYTES);
}

/* Of a string, the strings of a list, or the keys of an object. */
static size_t longest_name(json_t *value)
{
	size_t longest = json_string_length(value);

	for (size_t i = 0; i < json_array_size(value); i++)
		longest = MAX(longest, json_string_length(json_array_get(value, i)));
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
		longest = MAX(longest, strlen(json_object_iter_key(at)));
	return longest;
}

int fields_check_known(const struct field *fields, const json_t *object, struct sbx_error *err)
{
	if (!json_is_object(object))
		return error_set(err, -EINVAL, "the request must be a JSON object");

	for (const struct field *field = fields; field->name; field++) {
		json_t *value = json_object_get(object, field->name);
		bool absent = !value || json_is_null(value);

		if (absent && field->required)
			return error_set(err, -EINVAL, "the request needs '%s': %s", field->name,
					 types[field->type].wanted);
		if (!absent && !types[field->type].accepts(value))
			return error_set(err, -EINVAL, "'%s' must be %s", field->name,
					 types[field->type].wanted);
		if (field->type != FIELD_DATA && !field->is_long &&
		    longest_name(value) > TEXT_MAX_BYTES)
			return error_set(err, -E2BIG, "a name in '%s' is over %d KiB; shorten it",
					 field->name, TEXT_MAX_BYTES >> 10);
		if (!absent && field->choices &&
		    !is_choice(json_string_value(value), field->choices))
			return error_set(err, -EINVAL, "'%s' takes %s, not '%.64s'", field->name,
					 field->choices, json_string_value(value));
		if (json_array_size(value) + json_object_size(value) >
		    types[field->type].max_entries)
			return error_set(err, -E2BIG, "'%s' has over %zu entries; send fewer",
					 field->name, types[field->type].max_entries);
	}
	return 0;
}

bool key_spells_option(const char *key, const char *name)
{
	for (; *key != '\0'; key++, name++)
		if (*key != (*name == '-' ? '_' : *name))
			return false;
	return *name == '\0';
}

static int refuse_unknown(const struct strv *names, const char *key, struct sbx_error *err)
{
	const struct sbx_option_info *option;

	for (size_t i = 0; (option = sbx_option_at(i)); i++)
		if ((option->scope & SBX_OPTION_POLICY) && key_spells_option(key, option->name))
			return error_set(err, -EPERM,
					 "this request may not set '%s': it is part of the "
					 "sandbox's policy",
					 key);

	const char *nearest = text_nearest(key, strv_items(names));
	if (nearest)
		return error_set(err, -EINVAL, "unknown field '%.64s'; did you mean '%s'?", key,
				 nearest);
	return error_set(err, -EINVAL, "unknown field '%.64s'; leave it out", key);
}

int fields_check_names(const struct strv *names, json_t *object, struct sbx_error *err)
{
	if (names->failed)
		return error_oom(err);
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
		if (!strv_contains(names, json_object_iter_key(at)))
			return refuse_unknown(names, json_object_iter_key(at), err);
	return 0;
}

int fields_check(const struct field *fields, json_t *object, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	for (const struct field *field = fields; field->name; field++)
		strv_add(&names, field->name);

	int r = fields_check_names(&names, object, err);
	return r < 0 ? r : fields_check_known(fields, object, err);
}

json_t *schema_add_component(json_t *components, const char *name, json_t *schema)
{
	if (json_object_set_new(components, name, schema) < 0)
		return NULL;
	return json_pack("{s:s+}", "$ref", "#/components/schemas/", name);
}

/* The keywords that narrow a field's type, and its description. */
static int add_keywords(json_t *schema, const struct field *field)
{
	_cleanup_strv_ struct strv choices = { 0 };
	int r = 0;

	if (field->help)
		r |= json_object_set_new(schema, "description", json_string(field->help));
	if (field->keywords)
		r |= json_object_update_new(schema, json_loads(field->keywords, 0, NULL));
	if (field->choices) {
		r |= strv_split(&choices, field->choices, '|');
		r |= json_object_set_new(schema, "enum", json_text_list(&choices));
	}
	if (field->nullable)
		r |= json_object_set_new(
			schema, "type", json_pack("[Os]", json_object_get(schema, "type"), "null"));
	if (field->nullable && field->choices)
		r |= json_array_append_new(json_object_get(schema, "enum"), json_null());
	return r;
}

static json_t *object_schema(const struct field *fields, json_t *components)
{
	_cleanup_json_ json_t *properties = json_object();
	_cleanup_json_ json_t *required = json_array();

	for (const struct field *field = fields; field->name; field++)
		if (json_object_set_new(properties, field->name,
					field_result_schema(field, components)) < 0 ||
		    (field->required &&
		     json_array_append_new(required, json_string(field->name)) < 0))
			return NULL;
	return json_pack("{s:s, s:O, s:O}", "type", "object", "properties", properties, "required",
			 required);
}

json_t *field_result_schema(const struct field *field, json_t *components)
{
	_cleanup_json_ json_t *schema = NULL;

	if (field->schema) {
		schema = object_schema(field->schema->fields, components);
		if (components && field->schema->name)
			schema = schema_add_component(components, field->schema->name, schema);
		if (field->type == FIELD_OBJECT_LIST)
			schema = json_pack("{s:s, s:o}", "type", "array", "items", schema);
	} else {
		schema = json_loads(types[field->type].schema, 0, NULL);
	}
	return schema && add_keywords(schema, field) == 0 ? TAKE_PTR(schema) : NULL;
}

json_t *fields_request_schema(const struct field *fields)
{
	_cleanup_json_ json_t *schema = object_schema(fields, NULL);

	for (const struct field *field = fields; field->name; field++) {
		json_t *property =
			json_object_get(json_object_get(schema, "properties"), field->name);
		const char *keyword = field->type == FIELD_TEXT_LIST ? "maxItems" : "maxProperties";
		size_t most = types[field->type].max_entries;

		if (most > 0 &&
		    json_object_set_new(property, keyword, json_integer((json_int_t)most)) < 0)
			return NULL;
	}
	return json_object_set_new(schema, "additionalProperties", json_false()) < 0
		       ? NULL
		       : TAKE_PTR(schema);
}

const char *field_text(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

uint64_t field_number(const json_t *object, const char *name)
{
	double number = json_number_value(json_object_get(object, name));

	return (uint64_t)(number < WHOLE_FROM ? number : WHOLE_FROM);
}

uint64_t field_number_or(const json_t *object, const char *name, uint64_t fallback)
{
	return json_is_number(json_object_get(object, name)) ? field_number(object, name)
							     : fallback;
}

bool field_switch(const json_t *object, const char *name)
{
	return json_is_true(json_object_get(object, name));
}

int field_text_list(const json_t *object, const char *name, struct strv *out, struct sbx_error *err)
{
	const json_t *list = json_object_get(object, name);

	for (size_t i = 0; i < json_array_size(list); i++)
		if (strv_add(out, json_string_value(json_array_get(list, i))) < 0)
			return error_oom(err);
	return 0;
}
