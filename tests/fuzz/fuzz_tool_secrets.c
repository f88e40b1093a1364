/* Any settings can be stripped, and an .npmrc never keeps a token that follows them. */
#include <string.h>

#include "common/tool_secrets.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char token[] = "_authToken=hunter2";
	_cleanup_buffer_ struct buffer text = { 0 }, yaml = { 0 }, npm = { 0 };

	buffer_append(&text, data, size);
	fuzz_check(buffer_printf(&text, "\n%s\n", token) == 0);
	fuzz_check(tool_secrets_strip(".yarnrc.yml", text.data, size, &yaml) == 0);
	fuzz_check(tool_secrets_strip(".npmrc", text.data, text.size, &npm) == 0);
	fuzz_check(npm.size == 0 || memmem(data, size, "hunter2", strlen("hunter2")) ||
		   !strstr(npm.data, "hunter2"));
	return 0;
}
