/* What is kept of a mise configuration is kept whole a second time. */
#include "common/text.h"
#include "launcher/host/mise_config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer once = { 0 }, twice = { 0 };
	_cleanup_free_ char *text = strndup((const char *)data, size);

	if (text && mise_config_filter(text, &once) == 0 && once.data &&
	    mise_config_filter(once.data, &twice) == 0)
		fuzz_check(twice.data && streq(once.data, twice.data));
	return 0;
}
