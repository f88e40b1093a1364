/* Any bytes as a config, as a request, and as a stored policy. */
#include "common/document.h"
#include "launcher/policy/config_keys.h"
#include "launcher/policy/source.h"
#include "tests/fuzz/fuzz.h"

static void check_stored(const json_t *json)
{
	_cleanup_(policy_freep) struct policy *policy = NULL, *again = NULL;

	if (policy_from_json(json, &policy, NULL) < 0)
		return;

	_cleanup_json_ json_t *written = policy_to_json(policy);
	fuzz_check(policy_from_json(written, &again, NULL) == 0);
	_cleanup_json_ json_t *rewritten = policy_to_json(again);
	fuzz_check(json_equal(written, rewritten));
}

/* With no grants, a request that is accepted has gained nothing. */
static void check_request(const uint8_t *data, size_t size)
{
	const struct policy_context context = { .state_dir = "/nonexistent", .os = OS_LINUX };
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;
	_cleanup_(policy_freep) struct policy *policy = NULL;
	struct sbx_options *options;

	fuzz_check(sbx_options_new(&options, NULL) == 0 &&
		   sbx_options_set(options, "empty", NULL, NULL) == 0 &&
		   sbx_options_set(options, "pids", "100", NULL) == 0 &&
		   sbx_options_set(options, "config", "/dev/null", NULL) == 0);
	if (sbx_options_add_request(options, (const char *)data, size, &error) == 0 &&
	    policy_resolve(options, &context, &policy, &error) == 0) {
		fuzz_check(policy->net == NET_NONE && policy->git != GIT_PRIVATE &&
			   !policy->nested && policy->provider == PROVIDER_PROCESS &&
			   !policy->base && !policy->home);
		fuzz_check(policy->limits.pids > 0 && policy->limits.pids <= 100);
		fuzz_check(policy->allow_hosts.count + policy->secrets.count +
				   policy->writes.count + policy->reference_count +
				   policy->read_count + policy->publish_count +
				   policy->forward_count ==
			   0);

		_cleanup_json_ json_t *stored = policy_to_json(policy);
		check_stored(stored);
	}
	sbx_options_free(options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;
	_cleanup_json_ json_t *json = NULL;

	if (document_parse((const char *)data, size, &json, &error) < 0)
		return 0;
	config_check(json, &error);
	check_stored(json);
	check_request(data, size);
	return 0;
}
