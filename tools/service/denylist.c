/* The command line is untrusted, so each match has a budget. Running out of it is a refusal. */
#include "tools/service/denylist.h"

#include "common/buffer.h"
#include "common/clock.h"
#include "tools/service/pattern.h"

enum {
	MATCH_LIMIT = 1000000, /* steps from one starting point */
	DEADLINE_MS = 2000,    /* for all patterns together */
};

struct denylist {
	struct strv patterns;
	pcre2_code **compiled;
};

DEFINE_CLEANUP(struct denylist *, denylist_free)

int denylist_new(const struct strv *patterns, struct denylist **ret, struct sbx_error *err)
{
	_cleanup_(denylist_freep) struct denylist *denylist = calloc(1, sizeof(*denylist));
	if (!denylist)
		return error_oom(err);

	denylist->compiled = calloc(patterns->count + 1, sizeof(pcre2_code *));
	if (!denylist->compiled || strv_extend(&denylist->patterns, strv_items(patterns)) < 0)
		return error_oom(err);

	for (size_t i = 0; i < patterns->count; i++) {
		int r = pattern_compile(patterns->items[i], 0, &denylist->compiled[i], err);
		if (r < 0)
			return error_prefix(err, r,
					    "shell.denylist_patterns: '%s' is no PCRE2 pattern",
					    patterns->items[i]);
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

static bool has_passed(void *deadline_ms)
{
	return monotonic_ms() >= *(const uint64_t *)deadline_ms;
}

int denylist_check(const struct denylist *denylist, const struct strv *argv, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer line = { 0 };
	uint64_t deadline_ms = monotonic_ms() + DEADLINE_MS;
	_cleanup_(matcher_clear) struct matcher matcher = { has_passed, .userdata = &deadline_ms };

	if (denylist->patterns.count == 0)
		return 0;
	for (size_t i = 0; i < argv->count; i++)
		buffer_printf(&line, "%s%s", i > 0 ? " " : "", argv->items[i]);
	if (line.failed || matcher_start(&matcher) < 0)
		return error_oom(err);
	pcre2_set_match_limit(matcher.context, MATCH_LIMIT);

	for (size_t i = 0; i < denylist->patterns.count; i++) {
		const char *pattern = denylist->patterns.items[i];
		int r = matcher_run(&matcher, denylist->compiled[i], line.data, line.size);

		if (r > 0)
			return error_set(err, -EPERM,
					 "the command matches '%s' of the config's "
					 "shell.denylist_patterns",
					 pattern);
		if (r < 0)
			return error_set(err, -EPERM,
					 "the command reached the match limit on '%s' of the "
					 "config's shell.denylist_patterns; shorten either",
					 pattern);
	}
	return 0;
}
