/* The FILE of `run --patch`: checked before the command runs, and written after it. */
#pragma once

#include "common/error.h"

struct patch_file {
	const char *path;
	int dir_fd;
	int fd;	     /* -1 if the file does not exist yet */
	bool stream; /* a pipe, a device or our own output: written as it is */
};

/* clang-format off */
#define PATCH_FILE_INIT { .dir_fd = -1, .fd = -1 }
/* clang-format on */

/* Fails if @path cannot be written. It changes no file. "-" is standard output. */
int patch_file_prepare(struct patch_file *file, const char *path, struct sbx_error *err);
/* Returns, once the patch is on the disk, how many changes had to be left out of it. */
int patch_file_write(struct patch_file *file, struct sbx_sandbox *sandbox, unsigned flags,
		     struct sbx_error *err);
void patch_file_clear(struct patch_file *file);
