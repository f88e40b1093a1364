/* Each pattern is compiled with a callout before every item, which is where a match is stopped. */
#include "tools/service/pattern.h"

enum {
	HEAP_LIMIT_KIB = 16 << 10,
	CALLOUTS_PER_CHECK = 256,
};

int pattern_compile(const char *text, uint32_t options, pcre2_code **ret, struct sbx_error *err)
{
	PCRE2_UCHAR reason[256];
	PCRE2_SIZE offset;
	int code;

	*ret = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
			     options | PCRE2_UTF | PCRE2_AUTO_CALLOUT, &code, &offset, NULL);
	if (*ret)
		return 0;
	pcre2_get_error_message(code, reason, sizeof(reason));
	return error_set(err, -EINVAL, "%s at offset %zu", (const char *)reason, (size_t)offset);
}

static int on_callout(pcre2_callout_block *block, void *userdata)
{
	struct matcher *matcher = userdata;

	(void)block;
	if (++matcher->callouts % CALLOUTS_PER_CHECK != 0)
		return 0;
	return matcher->must_stop(matcher->userdata) ? PCRE2_ERROR_MATCHLIMIT : 0;
}

int matcher_start(struct matcher *matcher)
{
	matcher->data = pcre2_match_data_create(1, NULL);
	matcher->context = pcre2_match_context_create(NULL);
	if (!matcher->data || !matcher->context)
		return -ENOMEM;
	pcre2_set_heap_limit(matcher->context, HEAP_LIMIT_KIB);
	pcre2_set_callout(matcher->context, on_callout, matcher);
	return 0;
}

void matcher_clear(struct matcher *matcher)
{
	pcre2_match_data_free(matcher->data);
	pcre2_match_context_free(matcher->context);
}

int matcher_run(struct matcher *matcher, const pcre2_code *pattern, const char *subject,
		size_t size)
{
	int r = pcre2_match(pattern, (PCRE2_SPTR)subject, size, 0, 0, matcher->data,
			    matcher->context);

	return r >= 0 ? 1 : r == PCRE2_ERROR_NOMATCH ? 0 : -E2BIG;
}
