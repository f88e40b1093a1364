/* Paths, sizes and durations, and the escaping that keeps bytes from driving a terminal. */
#include "common/path.h"
#include "common/text.h"
#include "common/units.h"
#include "tests/fuzz/fuzz.h"

static void require(bool holds)
{
	if (!holds)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = strndup((const char *)data, size), *path = NULL, *again = NULL;
	_cleanup_buffer_ struct buffer shown = { 0 };
	uint64_t value;

	require(parse_size(text, &value, NULL) < 0 || value <= INT64_MAX);
	require(parse_duration(text, &value, NULL) < 0 || value <= INT64_MAX / 1000000);

	if (path_normalize(text, &path) == 0) {
		require(!streq(path_basename(path), "..") && !text_after(path, "../") &&
			!strstr(path, "/../"));
		require(path_normalize(path, &again) == 0 && streq(path, again));
	}

	text_append_printable(&shown, (const char *)data, size);
	require(utf8_is_valid(shown.data, shown.size));
	for (size_t i = 0; i < shown.size; i++)
		require((uint8_t)shown.data[i] >= ' ');

	buffer_truncate(&shown, 0);
	text_append_visible(&shown, (const char *)data, size);
	require(text_visible_prefix(shown.data, shown.size) == shown.size);
	return 0;
}
