/* The published schemas have the keys that the code has. */
#include "launcher/policy/config.h"
#include "launcher/policy/options.h"
#include "tests/unit/testing.h"

/* The properties of a schema's definition @name, or for NULL of the schema itself. */
static json_t *load_properties(const char *path, const char *name)
{
	_cleanup_json_ json_t *schema = json_load_file(path, JSON_REJECT_DUPLICATES, NULL);
	json_t *part = name ? json_object_get(json_object_get(schema, "$defs"), name) : schema;

	assert_non_null(part);
	return json_incref(json_object_get(part, "properties"));
}

static void test_schemas_have_the_options_of_their_trust(void **state)
{
	_cleanup_json_ json_t *config = load_properties(SCHEMA_DIR "/config.schema.json", "policy");
	_cleanup_json_ json_t *manifest = load_properties(SCHEMA_DIR "/manifest.schema.json", NULL);
	const struct option_row *option;

	(void)state;
	json_object_del(manifest, "$schema");
	for (size_t i = 0; (option = option_at(i)); i++) {
		if (!option->key)
			continue;
		if (option->trust == TRUST_MANIFEST) {
			assert_true(json_equal(json_object_get(manifest, option->key),
					       json_object_get(config, option->key)));
			json_object_del(manifest, option->key);
		}
		if (option->trust >= TRUST_CONFIG && json_object_del(config, option->key) < 0)
			fail_msg("the config's schema lacks %s", option->key);
	}
	assert_int_equal(json_object_size(config), 0);
	assert_int_equal(json_object_size(manifest), 0);
}

static void test_schema_has_the_shell_keys_and_their_defaults(void **state)
{
	_cleanup_json_ json_t *schema = load_properties(SCHEMA_DIR "/config.schema.json", "shell");
	_cleanup_json_ json_t *shell = config_shell(&(struct config){ 0 });
	const char *key;
	json_t *value;

	(void)state;
	assert_int_equal(json_object_size(schema), json_object_size(shell));
	json_object_foreach(shell, key, value) {
		json_t *property = json_object_get(schema, key);

		assert_non_null(property);
		if (json_is_integer(value) || json_is_boolean(value))
			assert_true(json_equal(value, json_object_get(property, "default")));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_schemas_have_the_options_of_their_trust),
		cmocka_unit_test(test_schema_has_the_shell_keys_and_their_defaults),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
