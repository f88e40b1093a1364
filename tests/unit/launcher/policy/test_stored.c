/* A policy as it is stored, read back and copied for a fork. */
#include "common/text.h"
#include "tests/unit/launcher/policy/resolving.h"

/* Has a value that is not the default in nearly every field. */
static const struct policy *full_policy(void **state)
{
	write_config(*state, "{'container_engine': ['podman']}");
	scratch_shell(*state, "mkdir out && ln -s out link");
	return accepted("plugin pdf", "git private", "protect a", "protect !a", "hide b",
			"read /bin/sh", "write ../link", "home h", "nested", "native cache",
			"allow-host a.test", "publish 80:81", "forward 82:83", "enforce fs",
			"env A=\xff", "pass-env B=HOME", "memory 1G", "pids 9", "cpu-time 1s",
			"disk 1G");
}

static void test_missing_key_takes_its_default(void **state)
{
	/* The first two have no fixed default. Without one of the others, a rule would be lost. */
	static const char *const required[] = {
		"base",		 "config",  "git",	     "protect", "hide",	  "read",
		"granted_hosts", "enforce", "enforce_given", "secret",	"memory", "pids",
		"cpu_time_ms",	 "disk",    "provider",	     NULL
	};
	_cleanup_json_ json_t *plain = policy_to_json(accepted("base ."));
	_cleanup_json_ json_t *whole = policy_to_json(full_policy(state));
	const char *key;
	json_t *value;

	json_object_set_new(plain, "enforce", json_string("unset"));
	/* A sandbox from before the package caches does not gain them. */
	json_object_set_new(plain, "caches", json_false());
	json_object_foreach(whole, key, value) {
		_cleanup_(policy_freep) struct policy *policy = NULL;
		_cleanup_json_ json_t *part = json_copy(whole);

		json_object_del(part, key);
		assert_int_equal(policy_from_json(part, &policy, NULL),
				 text_index(key, required) < 0 ? 0 : -EBADMSG);
		if (!policy)
			continue;

		_cleanup_json_ json_t *read = policy_to_json(policy);
		json_object_set(part, key, json_object_get(plain, key));
		if (!json_equal(read, part))
			fail_msg("without '%s', the policy reads wrongly", key);
	}
}

static void assert_refused(json_t *whole, const char *key, json_t *damaged)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;
	_cleanup_json_ json_t *json = json_copy(whole);
	struct policy *policy;

	json_object_set_new(json, key, damaged);
	assert_int_equal(policy_from_json(json, &policy, &error), -EBADMSG);
	assert_non_null(strstr(sbx_error_message(&error), key));
}

static void test_damaged_value_is_refused(void **state)
{
	_cleanup_json_ json_t *whole = policy_to_json(full_policy(state));
	struct policy *policy;
	const char *key;
	json_t *value;

	json_object_foreach(whole, key, value)
		assert_refused(whole, key, json_integer(-1));
	assert_refused(whole, "plugin", json_string("../up"));
	assert_refused(whole, "home", json_string("../up"));
	assert_refused(whole, "git", json_string("rw"));
	assert_refused(whole, "hide", json_null());
	assert_int_equal(policy_from_json(NULL, &policy, NULL), -EBADMSG);
}

static void test_fork_starts_from_a_copy_without_the_engine(void **state)
{
	const struct policy *origin = full_policy(state);
	const struct policy *container = accepted("provider container", "image x");
	_cleanup_(policy_freep) struct policy *copy = NULL, *container_copy = NULL;

	assert_int_equal(policy_new(origin, &copy, NULL), 0);
	_cleanup_json_ json_t *expected = policy_to_json(origin), *copied = policy_to_json(copy);
	assert_true(json_equal(expected, copied));

	assert_int_equal(policy_new(container, &container_copy, NULL), 0);
	assert_int_equal(container->container_engine.count, 1);
	assert_int_equal(container_copy->container_engine.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		resolving_test(test_missing_key_takes_its_default),
		resolving_test(test_damaged_value_is_refused),
		resolving_test(test_fork_starts_from_a_copy_without_the_engine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
