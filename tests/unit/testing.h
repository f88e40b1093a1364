/* What every unit test includes: cmocka, and a scratch directory. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The state of a test that scratch_test() lists. Its strings last until the test ends. */
struct scratch {
	char *path; /* absolute, without symlinks */
	int fd;
	char **strings;
	size_t string_count;
};

int scratch_setup(void **state);
int scratch_teardown(void **state);

/* cmocka_unit_test() for a test whose *state is a new, empty struct scratch. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

/* These take names relative to the scratch directory, and fail the test on any error. */

const char *scratch_path(struct scratch *scratch, const char *name);
/* Creates the directory and its parents, and returns its path. */
const char *scratch_mkdir(struct scratch *scratch, const char *name);
/* Creates or replaces the file, with its parents, and returns its path. */
const char *scratch_write(struct scratch *scratch, const char *name, const char *text);
/* NULL if there is no such file. */
const char *scratch_read(struct scratch *scratch, const char *name);
/* Runs shell text there, with that as its home, and returns its output. It must succeed. */
__attribute__((format(printf, 2, 3))) const char *scratch_shell(struct scratch *scratch,
								const char *format, ...);
