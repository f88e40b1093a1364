/* A command line as words, by quotes and backslashes alone. Nothing is expanded. */
#pragma once

#include "common/error.h"
#include "common/strv.h"

/*
 * Appends the words of @text to @out. -EINVAL for an open quote or a backslash at the end, and
 * -E2BIG for more arguments than a list may have.
 */
int words_split(const char *text, struct strv *out, struct sbx_error *err);
