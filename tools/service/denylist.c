/* The command line is untrusted, so each match has a budget. Running out of it is a refusal. */
#include "tools/service/denylist.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/buffer.h"
#include "common/clock.h"

enum {
	MATCH_LIMIT = 1000000, /* steps from one starting point */
	HEAP_LIMIT_KIB = 16 << 10,
	/* PCRE2 starts its count anew at each starting point, so the whole has a deadline too. */
	DEADLINE_MS = 2000,
	CALLOUTS_PER_CLOCK_READ = 256,
};

struct denylist {
	struct strv patterns;
	pcre2_code **compiled;
};

struct budget {
	uint64_t deadline_ms;
	uint64_t callouts;
};

DEFINE_CLEANUP(struct denylist *, denylist_free)
DEFINE_CLEANUP(pcre2_match_data *, pcre2_match_data_free)
DEFINE_CLEANUP(pcre2_match_context *, pcre2_match_context_free)

static int compile(const char *pattern, pcre2_code **ret, struct sbx_error *err)
{
	PCRE2_UCHAR reason[256];
	PCRE2_SIZE offset;
	int code;

	*ret = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
			     PCRE2_UTF | PCRE2_AUTO_CALLOUT, &code, &offset, NULL);
	if (*ret)
		return 0;
	pcre2_get_error_message(code, reason, sizeof(reason));
	return error_set(err, -EINVAL,
			 "shell.denylist_patterns: '%s' is no PCRE2 pattern: %s at offset %zu",
			 pattern, (const char *)reason, (size_t)offset);
}

int denylist_new(const struct strv *patterns, struct denylist **ret, struct sbx_error *err)
{
	_cleanup_(denylist_freep) struct denylist *denylist = calloc(1, sizeof(*denylist));
	if (!denylist)
		return error_oom(err);

	denylist->compiled = calloc(patterns->count + 1, sizeof(pcre2_code *));
	if (!denylist->compiled || strv_extend(&denylist->patterns, strv_items(patterns)) < 0)
		return error_oom(err);

	for (size_t i = 0; i < patterns->count; i++) {
		int r = compile(patterns->items[i], &denylist->compiled[i], err);
		if (r < 0)
			return r;
	}
	*ret = TAKE_PTR(denylist);
	return 0;
}

void denylist_free(struct denylist *denylist)
{
	if (!denylist)
		return;
	for (size_t i = 0; i < denylist->patterns.count; i++)
		pcre2_code_free(denylist->compiled[i]);
	free(denylist->compiled);
	strv_clear(&denylist->patterns);
	free(denylist);
}

static int check_deadline(pcre2_callout_block *block, void *userdata)
{
	struct budget *budget = userdata;

	(void)block;
	if (++budget->callouts % CALLOUTS_PER_CLOCK_READ != 0)
		return 0;
	return monotonic_ms() < budget->deadline_ms ? 0 : PCRE2_ERROR_MATCHLIMIT;
}

int denylist_check(const struct denylist *denylist, const struct strv *argv, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer line = { 0 };
	_cleanup_(pcre2_match_data_freep) pcre2_match_data *data = pcre2_match_data_create(1, NULL);
	_cleanup_(pcre2_match_context_freep) pcre2_match_context *context =
		pcre2_match_context_create(NULL);
	struct budget budget = { .deadline_ms = monotonic_ms() + DEADLINE_MS };

	if (denylist->patterns.count == 0)
		return 0;
	for (size_t i = 0; i < argv->count; i++)
		buffer_printf(&line, "%s%s", i > 0 ? " " : "", argv->items[i]);
	if (!data || !context || line.failed)
		return error_oom(err);
	pcre2_set_match_limit(context, MATCH_LIMIT);
	pcre2_set_heap_limit(context, HEAP_LIMIT_KIB);
	pcre2_set_callout(context, check_deadline, &budget);

	for (size_t i = 0; i < denylist->patterns.count; i++) {
		const char *pattern = denylist->patterns.items[i];
		int r = pcre2_match(denylist->compiled[i], (PCRE2_SPTR)line.data, line.size, 0, 0,
				    data, context);

		if (r >= 0)
			return error_set(err, -EPERM,
					 "the command matches '%s' of the config's "
					 "shell.denylist_patterns",
					 pattern);
		if (r != PCRE2_ERROR_NOMATCH)
			return error_set(err, -EPERM,
					 "the command reached the match limit on '%s' of the "
					 "config's shell.denylist_patterns; shorten either",
					 pattern);
	}
	return 0;
}
