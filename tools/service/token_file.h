/* A sandbox that could read the server's token would open every other one with it. */
#pragma once

#include "common/error.h"

/*
 * Keeps the file @path from each sandbox that this process starts, and from those made with
 * @options over @base, which may be NULL. Call it before there is a second thread.
 */
int token_file_hide(const char *path, const char *base, struct sbx_options *options,
		    struct sbx_error *err);
