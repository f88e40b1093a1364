#include "tests/unit/launcher/policy/resolving.h"

#include "common/text.h"

static struct policy *kept[64];
static size_t kept_count;

int resolving_setup(void **state)
{
	if (scratch_setup(state) != 0)
		return -1;
	setenv("HOME", scratch_mkdir(*state, "home"), 1);
	unsetenv("XDG_CONFIG_HOME");
	scratch_mkdir(*state, "state");
	return chdir(scratch_mkdir(*state, "project"));
}

int resolving_teardown(void **state)
{
	while (kept_count > 0)
		policy_free(kept[--kept_count]);
	return chdir("/") == 0 ? scratch_teardown(state) : -1;
}

static char *with_double_quotes(const char *text)
{
	char *copy = strdup(text);

	assert_non_null(copy);
	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';
	return copy;
}

static int set_option(struct sbx_options *options, const char *text, struct sbx_error *err)
{
	_cleanup_free_ char *copy = with_double_quotes(text);
	char *value = copy;
	const char *name = strsep(&value, " ");

	if (value && streq(name, "request"))
		return sbx_options_add_request(options, value, strlen(value), err);
	return sbx_options_set(options, name, value, err);
}

int attempt_resolve(struct scratch *scratch, struct attempt attempt, struct policy **ret,
		    struct sbx_error *err)
{
	const struct policy_context context = { scratch_path(scratch, "state"), attempt.os,
						attempt.origin };
	struct sbx_options *options, *copy;
	int r = 0;

	assert_int_equal(sbx_options_new(&options, err), 0);
	for (const char *const *at = attempt.options; r >= 0 && at && *at; at++)
		r = set_option(options, *at, err);
	assert_int_equal(sbx_options_copy(options, &copy, NULL), 0);
	sbx_options_free(options);
	if (r >= 0)
		r = policy_resolve(copy, &context, ret, err);
	sbx_options_free(copy);
	return r;
}

/* What a test looks at has been through JSON, as a stored policy has. */
const struct policy *attempt_accepted(struct scratch *scratch, struct attempt attempt)
{
	_cleanup_(policy_freep) struct policy *policy = NULL;
	struct sbx_error error = SBX_ERROR_INIT;

	if (attempt_resolve(scratch, attempt, &policy, &error) < 0)
		fail_msg("refused: %s", sbx_error_message(&error));

	_cleanup_json_ json_t *json = policy_to_json(policy);
	assert_true(kept_count < ARRAY_SIZE(kept));
	assert_int_equal(policy_from_json(json, &kept[kept_count], NULL), 0);
	return kept[kept_count++];
}

void attempt_refused(struct scratch *scratch, struct attempt attempt, int code, const char *words)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;
	_cleanup_(policy_freep) struct policy *policy = NULL;

	int r = attempt_resolve(scratch, attempt, &policy, &error);
	if (r != code || !strstr(sbx_error_message(&error), words))
		fail_msg("expected %d and \"%s\", got %d: %s", code, words, r,
			 sbx_error_message(&error));
}

void write_config(struct scratch *scratch, const char *json)
{
	_cleanup_free_ char *text = with_double_quotes(json);

	scratch_write(scratch, "home/.config/sbx/config.json", text);
}

void write_manifest(struct scratch *scratch, const char *json)
{
	_cleanup_free_ char *text = with_double_quotes(json);

	scratch_write(scratch, "manifest.json", text);
}
