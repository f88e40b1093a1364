/*
 * Credentials are found in two ways. Where a rule says that they belong, as among an MCP server's
 * variables, every value goes unless it is plainly none. Any other string, such as a hook's command
 * line, loses only the parts that look like one. What a rule exempts with "!" stays whole.
 */
#include "launcher/policy/settings_filter.h"

#include <fnmatch.h>
#include <regex.h>

#include "common/glob.h"
#include "common/path.h"
#include "common/text.h"
#include "common/url_secrets.h"

#define REPLACEMENT "REMOVED"

#define SECRET_WORD "(key|token|secret|password|passwd|pass|pin|auth|authorization|credentials?)"
#define NOT_IN_VALUE "][[:space:]\"'&$*{}()<>,;|`"
/* Not a path, a glob, a variable or another option. */
#define VALUE "([^" NOT_IN_VALUE "/~.-][^" NOT_IN_VALUE "]{5,})"
#define SCHEME "((bearer|basic|token) +)?"

enum pattern {
	URL_PASSWORD,
	URL_TOKEN,
	ASSIGNMENT,
	ARGUMENT,
	KNOWN_PREFIX,
	CREDENTIAL_PATTERNS, /* those above find a credential, as one of their groups */
	REFERENCE = CREDENTIAL_PATTERNS,
	SMALL_VALUE,
	SECRET_NAME,
	PATTERN_COUNT,
};

static const char *const patterns[PATTERN_COUNT] = {
	[URL_PASSWORD] = "://[^/@:[:space:]]*:([^/[:space:]${*][^/[:space:]]*)@",
	[URL_TOKEN] = "://([^/@:[:space:]${*]{16,})@",
	[ASSIGNMENT] = SECRET_WORD "(=|: +|[\"']: *)[\"']?" SCHEME VALUE,
	[ARGUMENT] = "(--[a-z_-]*" SECRET_WORD "|bearer) +[\"']?" VALUE,
	[KNOWN_PREFIX] = "(^|[^a-z0-9])((sk|xox[a-z]|glpat)-[a-z0-9_-]{16,}|"
			 "(gh[a-z]|github_pat|npm|hf|sk_live)_[a-z0-9_]{20,}|AIza[a-z0-9_-]{30,})",
	[REFERENCE] = "^" SCHEME "(\\$[a-z0-9_]+|\\$\\{[a-z0-9_]+\\}|\\{(env|file):[^}]*\\})$",
	[SMALL_VALUE] = "^(true|false|[0-9]{0,9})$",
	[SECRET_NAME] = SECRET_WORD "$",
};

static const size_t credential_groups[CREDENTIAL_PATTERNS] = {
	[URL_PASSWORD] = 1, [URL_TOKEN] = 1, [ASSIGNMENT] = 5, [ARGUMENT] = 3, [KNOWN_PREFIX] = 2,
};

struct filter {
	const json_t *rule;
	const char *workspace;
	struct strv *removed;
	struct buffer path; /* the keys that lead to the value at hand, between slashes */
	regex_t compiled[PATTERN_COUNT];
	size_t compiled_count;
};

static void filter_clear(struct filter *filter)
{
	buffer_clear(&filter->path);
	while (filter->compiled_count > 0)
		regfree(&filter->compiled[--filter->compiled_count]);
}

/* What the last glob of @list that covers the path says. */
static enum glob_verdict verdict_of(const struct filter *filter, const char *list)
{
	const json_t *globs = json_object_get(filter->rule, list);

	for (size_t i = json_array_size(globs); i-- > 0;) {
		const char *glob = json_string_value(json_array_get(globs, i));

		if (fnmatch(glob + (*glob == '!'), filter->path.data,
			    FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return *glob == '!' ? GLOB_CANCELLED : GLOB_MATCHED;
	}
	return GLOB_UNDECIDED;
}

static bool rule_lists(const struct filter *filter, const char *list)
{
	return verdict_of(filter, list) == GLOB_MATCHED;
}

static bool matches(const struct filter *filter, enum pattern pattern, const char *text)
{
	return regexec(&filter->compiled[pattern], text, 0, NULL, 0) == 0;
}

static bool is_secret(const struct filter *filter, const char *text)
{
	return rule_lists(filter, "secret") && !matches(filter, REFERENCE, text) &&
	       (!matches(filter, SMALL_VALUE, text) ||
		matches(filter, SECRET_NAME, filter->path.data));
}

/* Replaces in @text what @pattern finds from the byte @start on. 0 or -ENOMEM. */
static int replace_credentials(const struct filter *filter, enum pattern pattern, size_t start,
			       struct buffer *text)
{
	_cleanup_buffer_ struct buffer clean = { 0 };
	regmatch_t groups[8];
	const regmatch_t *found = &groups[credential_groups[pattern]];
	const char *at = text->data;
	int r;

	while ((r = regexec(&filter->compiled[pattern], at, ARRAY_SIZE(groups), groups,
			    at > text->data ? REG_NOTBOL : 0)) == 0) {
		bool is_before = at + found->rm_so < text->data + start;

		buffer_append(&clean, at, (size_t)(is_before ? found->rm_eo : found->rm_so));
		buffer_append_string(&clean, is_before ? "" : REPLACEMENT);
		at += found->rm_eo;
	}
	if (r != REG_NOMATCH || buffer_append_string(&clean, at) < 0)
		return -ENOMEM;
	buffer_truncate(text, 0);
	return buffer_append(text, clean.data, clean.size);
}

/* Hosted MCP servers and webhooks take their token as a part of the path. 0 or -ENOMEM. */
static int replace_path_tokens(size_t start, struct buffer *text)
{
	_cleanup_buffer_ struct buffer clean = { 0 };
	const char *done = text->data;

	for (const char *at = done + start; (at = strstr(at, "http"));) {
		const char *url = text_after(at, "https://") ?: text_after(at, "http://");
		if (!url) {
			at++;
			continue;
		}

		size_t size = strcspn(url, " \t\r\n\"'`?#,;|&()<>");
		buffer_append(&clean, done, (size_t)(url - done));
		url_append_without_path_token(&clean, url, size);
		at = done = url + size;
	}
	if (buffer_append_string(&clean, done) < 0 || clean.failed)
		return -ENOMEM;
	buffer_truncate(text, 0);
	return buffer_append(text, clean.data, clean.size);
}

/* @before is the item before it in a list, which may be the option that @value belongs to. */
static int clean_string(struct filter *filter, const char *before, json_t *value)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = buffer_printf(&text, "%s ", before && *before == '-' ? before : "");
	size_t start = text.size;
	if (r >= 0)
		r = buffer_append_string(&text, json_string_value(value));
	for (enum pattern pattern = 0; r >= 0 && pattern < CREDENTIAL_PATTERNS; pattern++)
		r = replace_credentials(filter, pattern, start, &text);
	if (r >= 0)
		r = replace_path_tokens(start, &text);
	if (r < 0 || streq(text.data + start, json_string_value(value)))
		return r;
	if (json_string_set_nocheck(value, text.data + start) < 0)
		return -ENOMEM;
	return strv_add_unique(filter->removed, filter->path.data);
}

static int filter_value(struct filter *filter, const char *before, json_t *value);

static int filter_object(struct filter *filter, json_t *object)
{
	size_t size = filter->path.size;
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(object, next, key, value) {
		int r = path_append(&filter->path,
				    streq(key, filter->workspace) ? "${WORKSPACE}" : key);
		if (r < 0)
			return r;
		for (size_t i = size + (size > 0); i < filter->path.size; i++)
			if (filter->path.data[i] == '/')
				filter->path.data[i] = '\\';

		r = filter_value(filter, NULL, value);
		buffer_truncate(&filter->path, size);
		if (r < 0)
			return r;
		if (r == 0)
			json_object_del(object, key);
	}
	return 0;
}

/* The items of a list share its path. */
static int filter_list(struct filter *filter, json_t *list)
{
	for (size_t i = 0; i < json_array_size(list);) {
		const char *before = i > 0 ? json_string_value(json_array_get(list, i - 1)) : NULL;

		int r = filter_value(filter, before, json_array_get(list, i));
		if (r < 0)
			return r;
		if (r == 0)
			json_array_remove(list, i);
		else
			i++;
	}
	return 0;
}

/* Returns 1 if what is left of @value stays, and 0 if it goes. */
static int filter_value(struct filter *filter, const char *before, json_t *value)
{
	bool is_kept = !json_object_get(filter->rule, "keep") || rule_lists(filter, "keep");
	int r = 0;

	if (rule_lists(filter, "drop"))
		return 0;
	if (json_is_object(value))
		r = filter_object(filter, value);
	else if (json_is_array(value))
		r = filter_list(filter, value);
	else if (is_kept && json_is_string(value) && is_secret(filter, json_string_value(value)))
		return strv_add_unique(filter->removed, filter->path.data);
	else if (is_kept && json_is_string(value) && verdict_of(filter, "secret") == GLOB_UNDECIDED)
		r = clean_string(filter, before, value);
	return r < 0 ? r : is_kept || json_object_size(value) + json_array_size(value) > 0;
}

int settings_filter(const json_t *rule, const char *workspace, json_t *settings,
		    struct strv *removed)
{
	_cleanup_(filter_clear) struct filter filter = { rule, workspace, .removed = removed };

	for (size_t i = 0; i < PATTERN_COUNT; i++, filter.compiled_count++)
		if (regcomp(&filter.compiled[i], patterns[i], REG_EXTENDED | REG_ICASE) != 0)
			return -ENOMEM;

	int r = buffer_append(&filter.path, "", 0);
	return r < 0 ? r : filter_object(&filter, settings);
}
