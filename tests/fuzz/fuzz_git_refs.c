/* A sandbox's packed-refs yields only ids and names that are safe to hand to the host's git. */
#include <string.h>

#include "launcher/state/git_refs.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(tips_clear) struct tips tips = { 0 };

	fuzz_check(tips_add_packed(&tips, (const char *)data, size) == 0);
	for (size_t i = 0; i < tips.count; i++) {
		const struct tip *tip = &tips.items[i];

		fuzz_check(strlen(tip->id) >= 40 && !tip->id[strspn(tip->id, "0123456789abcdef")]);
		fuzz_check(strncmp(tip->name, "refs/", 5) == 0 && !strchr(tip->name, '\n'));
	}
	return 0;
}
