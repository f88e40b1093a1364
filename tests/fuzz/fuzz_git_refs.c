/* A sandbox's packed-refs yields only ids and names that are safe to hand to the host's git. */
#include <string.h>

#include "launcher/state/git_refs.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(private_refs_clear) struct private_refs refs = { 0 };

	fuzz_check(private_refs_add_packed(&refs, (const char *)data, size) == 0);
	for (size_t i = 0; i < refs.count; i++) {
		const struct private_ref *ref = &refs.items[i];

		fuzz_check(strlen(ref->id) >= 40 && !ref->id[strspn(ref->id, "0123456789abcdef")]);
		fuzz_check(strncmp(ref->name, "refs/", 5) == 0 && !strchr(ref->name, '\n'));
	}
	return 0;
}
