/*
 * A program of the build. It prints the JSON schema of the config or of a manifest, made from the
 * tables of options and of config keys. Each function returns NULL without memory, and takes over
 * the JSON that it is given.
 */
#include <stdio.h>

#include "common/text.h"
#include "launcher/policy/config_keys.h"
#include "launcher/policy/options.h"

/* @object with one more member. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) < 0)
		json_decref(TAKE_PTR(object));
	return object;
}

static json_t *of_type(const char *type)
{
	return json_pack("{s:s}", "type", type);
}

static json_t *either(json_t *a, json_t *b)
{
	return json_pack("{s:[o,o]}", "oneOf", a, b);
}

static json_t *list_of(json_t *item)
{
	return json_pack("{s:s,s:i,s:o}", "type", "array", "maxItems", DOCUMENT_LIST_LIMIT, "items",
			 item);
}

/* An object with these keys and no others. */
static json_t *object_of(json_t *properties)
{
	return json_pack("{s:s,s:b,s:o}", "type", "object", "additionalProperties", false,
			 "properties", properties);
}

static json_t *value_schema(const struct value_type *type)
{
	json_t *schema;

	if (type->form == FORM_FLAG)
		return of_type("boolean");
	if (type->form == FORM_NUMBER)
		schema = json_pack("{s:[s,s],s:i}", "type", "string", "integer", "minimum", 1);
	else
		schema = of_type("string");

	if (type->maximum)
		schema = with(schema, "maximum", json_integer(type->maximum));
	if (type->max_length)
		schema = with(schema, "maxLength", json_integer(type->max_length));
	return type->pattern ? with(schema, "pattern", json_string(type->pattern))
			     : with(schema, "minLength", json_integer(1));
}

/* An object whose keys are names that its author chose. */
static json_t *map_of(const struct value_type *names, json_t *member)
{
	return json_pack("{s:s,s:i,s:o,s:o}", "type", "object", "maxProperties",
			 DOCUMENT_LIST_LIMIT, "propertyNames", value_schema(names),
			 "additionalProperties", member);
}

static json_t *variables_schema(void)
{
	json_t *reference = object_of(json_pack("{s:{s:[s,s]},s:o}", "type", "enum", "process_env",
						"os_env", "name", value_schema(&value_variable)));

	reference = with(reference, "required", json_pack("[s,s]", "type", "name"));
	return map_of(&value_variable, either(of_type("string"), reference));
}

static json_t *choice_schema(const char *const *choices)
{
	_cleanup_strv_ struct strv names = { 0 };

	strv_extend(&names, choices);
	return json_pack("{s:o}", "enum", json_text_list(&names));
}

static json_t *option_schema(const struct option_row *row)
{
	json_t *schema = row->choices ? choice_schema(row->choices + row->first_choice)
				      : value_schema(row->value);

	if (row->info.repeats)
		schema = list_of(schema);
	if (row->value->form == FORM_VARIABLES)
		schema = either(variables_schema(), schema);
	if (row->value->form == FORM_NAMES)
		schema = either(value_schema(row->value), schema);
	return with(schema, "description", json_string(row->info.help));
}

/* The options that a source with @trust may set. */
static json_t *option_properties(enum option_trust trust)
{
	json_t *properties = json_object();

	for (const struct option_row *row = option_table; row < option_table_end; row++)
		if (row->trust >= trust)
			properties = with(properties, row->key, option_schema(row));
	return properties;
}

static json_t *key_schema(const struct config_key *key)
{
	switch (key->kind) {
	case KEY_STRINGS:
		return list_of(value_schema(&value_text));
	case KEY_NUMBER:
		return json_pack("{s:s,s:I,s:I}", "type", "integer", "minimum", key->least,
				 "maximum", key->most);
	case KEY_PATH:
		return with(value_schema(&value_text), "type",
			    json_pack("[s,s]", "string", "null"));
	case KEY_VALUE:
		break;
	}
	return value_schema(key->value);
}

static json_t *section_schema(const struct config_key *keys)
{
	json_t *properties = json_object();

	for (const struct config_key *key = keys; key->name; key++) {
		json_t *initial = json_loads(key->initial, JSON_DECODE_ANY, NULL);

		properties = with(properties, key->name, with(key_schema(key), "default", initial));
	}
	return object_of(properties);
}

/* What grants_check_form() accepts. */
static json_t *grants_schema(void)
{
	json_t *secret = json_object(), *grants = json_object();

	secret = with(secret, "source", value_schema(&value_variable));
	secret = with(secret, "url",
		      with(of_type("string"), "pattern", json_string("^https://[^?#\\s]+$")));
	secret = with(secret, "header", value_schema(&value_text));
	secret = with(secret, "prefix", of_type("string"));
	secret = with(secret, "url_env", value_schema(&value_variable));
	secret = with(object_of(secret), "required",
		      json_pack("[s,s,s,s]", "source", "url", "header", "url_env"));

	grants = with(grants, "env", map_of(&value_variable, value_schema(&value_variable)));
	grants = with(grants, "allow_host", list_of(value_schema(&value_host)));
	return object_of(with(grants, "secrets", map_of(&value_variable, secret)));
}

/* Only the outline of what agent_check() accepts. */
static json_t *agent_schema(void)
{
	return json_pack("{s:s,s:[s],s:s}", "type", "object", "required", "program", "description",
			 "a coding agent: its program, keys, login, conversations and settings");
}

static json_t *document_schema(const char *title, json_t *properties)
{
	json_t *schema = object_of(with(properties, "$schema", of_type("string")));

	schema = with(schema, "title", json_string(title));
	return with(schema, "$schema", json_string("https://json-schema.org/draft/2020-12/schema"));
}

static json_t *config_schema(void)
{
	json_t *policy = json_pack("{s:s}", "$ref", "#/$defs/policy");
	json_t *plugin = object_of(json_pack("{s:o}", "grants", grants_schema()));
	json_t *engine = with(list_of(value_schema(&value_text)), "minItems", json_integer(1));
	json_t *profile = object_of(with(option_properties(TRUST_CONFIG), "agent", agent_schema()));
	json_t *sections = json_pack("{s:o,s:o,s:o,s:o}", "defaults", policy, "profiles",
				     map_of(&value_name, profile), "plugins",
				     map_of(&value_plugin, plugin), "container_engine", engine);

	for (const struct config_section *section = config_sections; section->name; section++)
		if (section->keys)
			sections = with(sections, section->name, section_schema(section->keys));
	return with(document_schema("sbx config", sections), "$defs",
		    json_pack("{s:o}", "policy", object_of(option_properties(TRUST_CONFIG))));
}

int main(int argc, char **argv)
{
	_cleanup_json_ json_t *schema = NULL;

	if (argc == 2 && streq(argv[1], "config"))
		schema = config_schema();
	else if (argc == 2 && streq(argv[1], "manifest"))
		schema = document_schema("sbx manifest", option_properties(TRUST_MANIFEST));
	else
		fputs("usage: sbx-schema config|manifest\n", stderr);
	return json_dumpf(schema, stdout, JSON_INDENT(2)) < 0 || puts("") < 0 ||
	       fflush(stdout) != 0;
}
