/* Regular expressions whose matching can be stopped, for an untrusted pattern or subject. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdbool.h>

#include "common/error.h"

/* Compiles the UTF-8 @text with PCRE2's @options. -EINVAL gives its reason and the offset. */
int pattern_compile(const char *text, uint32_t options, pcre2_code **ret, struct sbx_error *err);

/*
 * What one thread needs to match. PCRE2 counts its steps anew from each starting point, so its own
 * limit misses a long subject. Here @must_stop is asked now and then during a match.
 */
struct matcher {
	bool (*must_stop)(void *userdata);
	void *userdata;

	pcre2_match_data *data;
	pcre2_match_context *context;
	uint64_t callouts;
};

/* For a @matcher that has its first two fields, and that does not move. 0 or -ENOMEM. */
int matcher_start(struct matcher *matcher);
void matcher_clear(struct matcher *matcher);
/* 1 if @pattern matches, 0 if not, or -E2BIG if it was stopped or reached a limit. */
int matcher_run(struct matcher *matcher, const pcre2_code *pattern, const char *subject,
		size_t size);
