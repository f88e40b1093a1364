/* Python runs cached bytecode in place of its source, so the two are taken back together. */
#pragma once

#include <stdbool.h>

#define BYTECODE_DIRECTORY "__pycache__"

typedef bool bytecode_source_fn(const void *data, const char *source);

/* 1 if @path is bytecode of a source that @accepts, 0 if not, or -ENOMEM. */
int bytecode_has_source(const char *path, bytecode_source_fn *accepts, const void *data);
