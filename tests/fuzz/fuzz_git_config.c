/* Whatever a git config holds, what is left of it parses, and holds no credential section. */
#include <string.h>
#include <strings.h>

#include "fs/git/config_text.h"
#include "fs/git/credentials.h"
#include "tests/fuzz/fuzz.h"

static int check_entry(void *userdata, const struct config_entry *entry)
{
	fuzz_check(strcasecmp(entry->section, "credential") != 0);
	fuzz_check(strcasecmp(entry->name, "extraHeader") != 0);
	return config_write(userdata, entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer stripped = { 0 };
	_cleanup_(config_writer_clear) struct config_writer again = { 0 };

	fuzz_check(credentials_strip((const char *)data, size, &stripped) == 0);
	fuzz_check(config_parse(stripped.data, stripped.size, check_entry, &again) == 0);
	fuzz_check(again.text.size == stripped.size);
	fuzz_check(stripped.size == 0 ||
		   memcmp(again.text.data, stripped.data, stripped.size) == 0);
	return 0;
}
