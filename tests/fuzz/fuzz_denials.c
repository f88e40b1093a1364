/* The denials file: whatever it holds after its header, a new entry can be added and read back. */
#include <fcntl.h>
#include <stdio.h>

#include "common/file.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/state/denials.h"
#include "tests/fuzz/fuzz.h"

static const char header[32] = "sbx denials 1\n";

static bool has_rule(const json_t *entries, const char *rule)
{
	const json_t *entry;
	size_t index;

	json_array_foreach(entries, index, entry)
		if (streq(json_string_value(json_object_get(entry, "rule")), rule))
			return true;
	return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *target = strndup((const char *)data, size);
	_cleanup_json_ json_t *entries = NULL;
	char path[] = P_tmpdir "/sbx-fuzz-XXXXXX";

	fuzz_check(mkdtemp(path));
	_cleanup_close_ int dir_fd = open_directory_at(AT_FDCWD, path);
	_cleanup_close_ int fd = denials_open(dir_fd);
	fuzz_check(write_all(fd, header, sizeof(header)) == 0 && write_all(fd, data, size) == 0);

	fuzz_check(denials_record(fd, &(struct denial){ "fs", "create", target, "marker" }) == 0);
	fuzz_check(denials_read(dir_fd, 0, &entries, NULL) == 0);
	fuzz_check(has_rule(entries, "marker"));

	fuzz_check(subtree_remove(AT_FDCWD, path, NULL) == 0);
	return 0;
}
