/* Reading and matching gitattributes(5), as far as they change what a checkout writes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum attribute {
	ATTRIBUTE_TEXT,
	ATTRIBUTE_CRLF, /* the old name of "text" */
	ATTRIBUTE_EOL,
	ATTRIBUTE_IDENT,
	ATTRIBUTE_FILTER,
	ATTRIBUTE_COUNT,
};

enum attribute_value {
	VALUE_UNDECIDED,   /* no rule has set it yet */
	VALUE_UNSPECIFIED, /* "!name", or a value that means nothing here */
	VALUE_SET,
	VALUE_UNSET,
	VALUE_AUTO,
	VALUE_INPUT,
	VALUE_LF,
	VALUE_CRLF,
	VALUE_LFS,
};

/* Starts zeroed. */
struct attributes {
	uint8_t values[ATTRIBUTE_COUNT]; /* of enum attribute_value */
};

struct attribute_file;

/* As in git, a malformed line is skipped. 0 or -ENOMEM. */
int attribute_file_parse(const char *text, size_t size, struct attribute_file **ret);
void attribute_file_free(struct attribute_file *file);

enum {
	MACRO_FILE_COUNT = 3,
};

/* The files that may define macros, strongest first. Any may be NULL. */
struct macro_files {
	const struct attribute_file *files[MACRO_FILE_COUNT];
};

/*
 * Sets the undecided @attributes that @file (may be NULL) gives to @path, which counts from @file's
 * directory. The first value wins, so call it for the strongest file first.
 */
void attribute_file_apply(const struct attribute_file *file, const char *path,
			  const struct macro_files *macros, struct attributes *attributes);
