/* sandbox.json: whatever is accepted keeps the sandbox's paths inside the state directory. */
#include "common/path.h"
#include "common/text.h"
#include "launcher/state/description.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sbx sbx = { .state_dir = "/state" };
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = sandbox_new(&sbx);
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	_cleanup_free_ char *home = NULL;

	int r = sandbox_parse(sandbox, "default_00000000", (const char *)data, size, &err);
	if (r < 0) {
		fuzz_check(r == -EBADMSG || r == -EPROTONOSUPPORT);
		fuzz_check(err.message && !strchr(err.message, '\n'));
		return 0;
	}

	fuzz_check(path_normalize(sandbox->spec.home_dir, &home) == 0);
	fuzz_check(streq(home, sandbox->spec.home_dir));
	fuzz_check(path_below(home, "/state"));

	_cleanup_(sandbox_spec_clear) struct sandbox_spec copy = { 0 };
	_cleanup_json_ json_t *message = sandbox_spec_to_json(&sandbox->spec);
	fuzz_check(sandbox_spec_from_json(message, &copy, NULL) == 0);
	_cleanup_json_ json_t *again = sandbox_spec_to_json(&copy);
	fuzz_check(json_equal(message, again));
	return 0;
}
