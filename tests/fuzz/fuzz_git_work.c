/* A sandbox's index and log of stashes yield only ids that are safe to hand to the host's git. */
#include <string.h>

#include "launcher/state/git_refs.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct buffer text = { .data = (char *)data, .size = size };

	for (size_t id_size = 20; id_size <= 32; id_size += 12) {
		_cleanup_(private_objects_clear) struct private_objects objects = { 0 };

		private_index_ids(&text, id_size, &objects);
		private_log_ids(&text, id_size, &objects);

		const struct buffer ids = objects.ids;
		fuzz_check(ids.size % (2 * id_size + 1) == 0);
		fuzz_check(ids.size == 0 || strspn(ids.data, "0123456789abcdef\n") == ids.size);
	}
	return 0;
}
