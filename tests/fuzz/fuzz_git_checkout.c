/* The input as an attribute file, as an LFS pointer, and as a blob to convert. */
#include <string.h>

#include "fs/git/convert.h"
#include "tests/fuzz/fuzz.h"

static void try_as_attributes(const char *text, size_t size)
{
	struct attribute_file *file = NULL;
	struct attributes attributes = { 0 };

	fuzz_check(attribute_file_parse(text, size, &file) == 0);
	attribute_file_apply(file, "a/b.c", &(struct macro_files){ { file } }, &attributes);
	for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
		fuzz_check(attributes.values[i] <= VALUE_LFS);
	attribute_file_free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	_cleanup_buffer_ struct buffer converted = { 0 };
	_cleanup_buffer_ struct buffer guessed = { 0 };
	struct lfs_pointer pointer;

	try_as_attributes(text, size);
	if (lfs_pointer_parse(text, size, &pointer))
		fuzz_check(strspn(pointer.id, "0123456789abcdef") == LFS_ID_SIZE);

	fuzz_check(convert_text(CONVERT_CRLF | CONVERT_ONLY_TEXT, "id", text, size, &guessed) == 0);
	fuzz_check(guessed.size >= size);
	fuzz_check(convert_text(CONVERT_CRLF | CONVERT_IDENT, "id", text, size, &converted) == 0);
	for (size_t i = 0; i < converted.size; i++)
		fuzz_check(converted.data[i] != '\n' || (i > 0 && converted.data[i - 1] == '\r'));
	return 0;
}
