/* What a search matches: plain text, in either case unless it has a capital. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether @data starts with @search, which is not empty. */
bool match_at(const char *data, size_t size, const char *search);
bool match_within(const char *data, size_t size, const char *search);
