/* Who may say what, and how options, config, profiles, manifest and requests add up. */
#include "common/document.h"
#include "common/text.h"
#include "launcher/policy/boundary.h"
#include "launcher/policy/command.h"
#include "tests/unit/launcher/policy/resolving.h"

#define GRANTS                                                                                     \
	"{'plugins': {'pdf': {'grants': {'env': {'KEY': 'PDF_KEY'},"                               \
	"'allow_host': ['*.example.test', 'other.test:8080'], 'secrets': {'TOKEN': {"              \
	"'source': 'PDF_KEY', 'url': 'https://a.test', 'header': 'X-Key', 'url_env': 'URL'}}}}}}"

static void test_later_sources_replace_values_and_add_to_lists(void **state)
{
	write_config(*state,
		     "{'defaults': {'memory': '4G', 'pids': 9, 'hide': ['a'], 'nested': true},"
		     "'profiles': {'p': {'profile': 'go', 'pids': 8, 'nested': false}}}");
	const struct policy *policy = accepted("memory 8G", "hide b", "hide !a", "profile p");

	assert_int_equal(policy->limits.memory_bytes, 8ULL << 30);
	assert_int_equal(policy->limits.pids, 8);
	assert_false(policy->nested);
	assert_non_null(text_after(policy->home, "go-project-"));
	assert_int_equal(policy->hide.count, 2);
	assert_int_equal(policy->hide.lists[0].count, 1);
	assert_string_equal(policy->hide.lists[1].items[1], "!a");
}

static void test_profiles_are_found_or_named(void **state)
{
	assert_int_equal(accepted("profile agent")->git, GIT_PRIVATE);
	assert_int_equal(accepted("git none", "profile agent")->git, GIT_NONE);
	assert_int_equal(
		accepted("profile node", "profile python", "profile rust")->allow_hosts.count, 8);
	refused(-EINVAL, "did you mean 'python'", "profile pyton");

	write_config(*state,
		     "{'profiles': {'node': {}, 'a': {'profile': 'b'}, 'b': {'profile': 'a'}}}");
	assert_null(accepted("profile node")->home);
	refused(-EINVAL, "includes itself", "profile a");
}

static void test_untrusted_sources_may_set_only_the_listed_keys(void **state)
{
	static const char allowed[] =
		" env protect hide memory pids cpu-time disk git net allow-host secret ";
	const struct sbx_option_info *option;

	for (size_t i = 0; (option = sbx_option_at(i)); i++) {
		_cleanup_free_ char *word = text_format(" %s ", option->name);
		_cleanup_free_ char *request = text_format("request {'%s': null}", option->name);

		if (!(option->scope & SBX_OPTION_POLICY))
			continue;
		for (char *at = request; (at = strchr(at, '-'));)
			*at = '_';
		if (strstr(allowed, word))
			refused(-EINVAL, "expected", request);
		else
			refused(-EPERM, "may not set", request);
	}
}

static void test_untrusted_sources_only_tighten(void **state)
{
	write_manifest(*state, "{'memory': '1G', 'git': 'readonly', 'net': 'none'}");
	const struct policy *policy = accepted(MANIFEST, "git private", "net host", "memory 2G");

	assert_int_equal(policy->limits.memory_bytes, 1 << 30);
	assert_int_equal(policy->git, GIT_READONLY);
	assert_int_equal(policy->enforce, ENFORCE_FS_NET);

	refused(-EPERM, "memory", MANIFEST, "memory 512M");
	refused(-EPERM, "git", MANIFEST, "git none");
	refused(-EPERM, "memory", MANIFEST, "request {'memory': '2G'}");
	refused(-EPERM, "net", "request {'net': 'host'}");
	refused(-EINVAL, "more than 0", "disk 1G", "request {'disk': 0}");
}

static void test_grants_are_exact_and_for_one_plugin(void **state)
{
	write_config(*state, GRANTS);
	setenv("PDF_KEY", "hunter2", 1);
	accepted("plugin pdf", "request {'env': {'KEY': {'type': 'os_env', 'name': 'PDF_KEY'}}}",
		 "request {'secret': ['TOKEN'], 'allow_host': ['A.example.test:443', "
		 "'other.test:8080']}");

	refused(-EPERM, "HOME", "plugin pdf",
		"request {'env': {'KEY': {'type': 'process_env', 'name': 'HOME'}}}");
	refused(-EPERM, "OTHER", "plugin pdf",
		"request {'env': {'OTHER': {'type': 'process_env', 'name': 'PDF_KEY'}}}");
	refused(-EINVAL, "cannot name a variable", "plugin pdf", "request {'env': {'A=B': 'c'}}");
	refused(-EPERM, "allow_host", "plugin pdf", "request {'allow_host': ['other.test']}");
	refused(-EPERM, "allow_host", "plugin pdf", "request {'allow_host': ['*.test']}");
	refused(-EPERM, "allow_host", "request {'allow_host': ['a.example.test']}");
	refused(-EPERM, "TOKEN", "secret TOKEN");
}

static void test_launch_reads_variables_and_grants_anew(void **state)
{
	_cleanup_strv_ struct strv env = { 0 };

	write_config(*state, GRANTS);
	write_manifest(*state,
		       "{'env': {'KEY': {'type': 'os_env', 'name': 'PDF_KEY'}, 'A': 'theirs'}}");
	unsetenv("PDF_KEY");
	refused(-EINVAL, "PDF_KEY is not set", "plugin pdf", MANIFEST);

	setenv("PDF_KEY", "first", 1);
	const struct policy *policy = accepted("plugin pdf", MANIFEST, "env A=ours");
	const struct policy *hosts =
		accepted("plugin pdf", "request {'allow_host': ['a.example.test']}");
	setenv("PDF_KEY", "second", 1);
	assert_int_equal(policy_apply_env(policy, &env, NULL), 0);
	assert_int_equal(policy_apply_env(hosts, &env, NULL), 0);
	assert_string_equal(strv_env_get(&env, "KEY"), "second");
	assert_string_equal(strv_env_get(&env, "A"), "ours");

	write_config(*state, "{}");
	assert_int_equal(policy_apply_env(policy, &env, NULL), -EPERM);
	assert_int_equal(policy_apply_env(hosts, &env, NULL), -EPERM);
}

static void test_request_cannot_choose_what_an_allowlisted_name_runs(void **state)
{
	accepted("request {'env': {'PATH': '.'}}");
	write_config(*state, "{'shell': {'allowlist': ['ls']}}");
	refused(-EPERM, "PATH", "request {'env': {'PATH': '.'}}");
	refused(-EPERM, "LD_PRELOAD", "request {'env': ['LD_PRELOAD=x.so']}");
	accepted("env PATH=/bin", "request {'env': {'PATHS': '.'}}");
}

static void test_any_fault_in_the_config_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "", "empty" },
		{ "[]", "expected an object" },
		{ "{\n'defaults': {},\n}", "line 3" },
		{ "{'shell': {}, 'shell': {}}", "duplicate" },
		{ "{'default': {}}", "did you mean 'defaults'" },
		{ "{'defaults': {'allow-host': []}}", "did you mean 'allow_host'" },
		{ "{'defaults': {'hide': '.env'}}", "defaults: hide: expected a list" },
		{ "{'defaults': {'hide': ['a\\u0000b']}}", "u0000" },
		{ "{'defaults': {'config': 'x'}}", "only the command line may" },
		{ "{'profiles': {'unused': {'memory': 'lots'}}}", "profiles: unused: memory" },
		{ "{'plugins': {'a': {'grants': {'secret': {}}}}}", "did you mean 'secrets'" },
		{ "{'plugins': {'a': {'grants': {'secrets': {'K': {'source': 'S', 'header': 'H',"
		  "'url': 'http://a.test', 'url_env': 'U'}}}}}}",
		  "only over TLS" },
		{ "{'plugins': {'a': {'grants': {'secrets': {'K': {'source': 'S', 'header': 'Host',"
		  "'url': 'https://a.test', 'url_env': 'U'}}}}}}",
		  "not a header" },
		{ "{'shell': {'max_timeout_ms': -1}}", "shell: max_timeout_ms" },
		{ "{'shell': {'max_timeout_ms': '5'}}", "without quotes" },
		{ "{'container_engine': []}", "container_engine" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		write_config(*state, cases[i][0]);
		refused(-ENOEXEC, cases[i][1], "empty");
		refused(-ENOEXEC, "sbx/config.json", "empty");
	}
	accepted("config /dev/null");
	refused(-ENOEXEC, "missing.json", "config missing.json");
	scratch_shell(*state, "ln -sf gone home/.config/sbx/config.json");
	refused(-ENOEXEC, "cannot be opened", "empty");
}

static void test_every_encoding_reads_alike(void **state)
{
#define BYTES(text)                                                                                \
	{                                                                                          \
		text, sizeof(text) - 1                                                             \
	}
	static const struct {
		const char *data;
		size_t size;
	} forms[] = {
		BYTES("\xef\xbb\xbf{\"k\":\r\n\"\xc3\xa9\xf0\x9f\x98\x80\"}"),
		BYTES("\xff\xfe{\0\"\0k\0\"\0:\0\"\0\xe9\0\x3d\xd8\0\xde\"\0}\0"),
		BYTES("\xfe\xff\0{\0\"\0k\0\"\0:\0\"\0\xe9\xd8\x3d\xde\0\0\"\0}"),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		_cleanup_json_ json_t *json = NULL;

		assert_int_equal(document_parse(forms[i].data, forms[i].size - 1, &json, NULL),
				 -EINVAL);
		assert_int_equal(document_parse(forms[i].data, forms[i].size, &json, NULL), 0);
		assert_string_equal(json_string_value(json_object_get(json, "k")),
				    "\xc3\xa9\xf0\x9f\x98\x80");
	}
}

static void test_unreadable_utf16_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "{\\0}\\0", "UTF-16 without a byte order mark" },
		{ "\\0{\\0}", "UTF-16 without a byte order mark" },
		{ "\\377\\376{\\0}", "UTF-16 is cut short" },
		{ "\\377\\376{\\0\\0\\334}\\0", "UTF-16 is damaged" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scratch_shell(*state, "printf '%s' > manifest.json", cases[i][0]);
		refused(-EINVAL, cases[i][1], MANIFEST);
		refused(-EINVAL, "save it as UTF-8", MANIFEST);
	}
}

static void test_file_of_one_mebibyte_is_the_largest(void **state)
{
	scratch_shell(*state, "printf '%%1048576s' {} > manifest.json");
	accepted(MANIFEST);
	scratch_shell(*state, "echo >> manifest.json");
	refused(-E2BIG, "1 MiB", MANIFEST);
}

static void test_bad_and_contradictory_options_are_refused(void **state)
{
	refused(-EINVAL, "did you mean --protect", "protekt a");
	refused(-EINVAL, "not an option of a policy", "timeout 1");
	refused(-EINVAL, "takes no value", "empty yes");
	refused(-EINVAL, "needs a value", "base");
	refused(-EINVAL, "bad name", "home ../up");
	refused(-EINVAL, "readonly, private or none", "git rw");
	refused(-EINVAL, "not a revision", "rev --upload-pack=x");
	refused(-EINVAL, "not an image", "provider container", "image --privileged");
	refused(-EINVAL, "needs --image", "provider container");
	refused(-EINVAL, "needs --provider", "image debian");
	refused(-EINVAL, "contradicts", "empty", "rev HEAD");
	refused(-EINVAL, "two places", "publish 80:1", "publish 80:2");
	refused(-EINVAL, "leads back", "publish 80:1", "forward 1:80");
	refused(-EINVAL, "would not limit", "net host", "allow-host a.test");
	assert_int_equal(accepted("net host", "profile node")->allow_hosts.count, 0);
}

static void test_enforcement_follows_the_boundary(void **state)
{
	const char *const *container = OPTIONS("provider container", "image x");

	assert_int_equal(accepted("allow-host a.test")->enforce, ENFORCE_FS_NET);
	assert_int_equal(accepted("net host")->enforce, ENFORCE_FS);
	assert_int_equal(boundary_of(accepted("net host"), OS_MACOS).kind, BOUNDARY_SOFT);
	assert_int_equal(accepted("provider none")->enforce, ENFORCE_UNSET);
	refused(-EPERM, "--net host", "net host", "enforce fs+net");
	refused(-EPERM, "isolates nothing", "provider none", "enforce fs");

	attempt_accepted(*state, (struct attempt){ container, .os = OS_LINUX });
	attempt_refused(*state, (struct attempt){ container, .os = OS_MACOS }, -EPERM,
			"only on Linux");
	attempt_refused(*state, (struct attempt){ OPTIONS("provider process"), .os = OS_WINDOWS },
			-EPERM, "WSL2");
	assert_int_equal(attempt_accepted(*state, (struct attempt){ .os = OS_WINDOWS })->provider,
			 PROVIDER_NONE);

	write_config(*state, "{'container_engine': ['docker']}");
	accepted("provider container", "image x");
	refused(-EPERM, "podman", "provider container", "image x", "allow-host a.test");
}

static void test_fork_adds_to_its_origin_and_keeps_its_base(void **state)
{
	const struct policy *origin = accepted("base .", "protect a", "memory 1G", "env A=\xff");
	const struct policy *fork = attempt_accepted(
		*state,
		(struct attempt){ OPTIONS("protect b", "net host", "base ."), .origin = origin });

	assert_int_equal(fork->protect.count, 2);
	assert_int_equal(fork->limits.memory_bytes, 1 << 30);
	assert_int_equal(fork->enforce, ENFORCE_FS);
	assert_string_equal(strv_env_get(&fork->env, "A"), "\xff");

	for (const char *const *at = OPTIONS("base ../home", "rev HEAD", "empty"); *at; at++)
		attempt_refused(*state, (struct attempt){ OPTIONS(*at), .origin = origin }, -EINVAL,
				"origin's base");
	attempt_refused(
		*state,
		(struct attempt){ OPTIONS("net host"), .origin = accepted("enforce fs+net") },
		-EPERM, "--enforce");
}

static void test_later_variable_of_a_command_wins(void **state)
{
	const struct policy policy = { .config_path = (char[]){ "/dev/null" } };
	_cleanup_strv_ struct strv env = { 0 };
	struct sbx_command *command;

	(void)state;
	assert_int_equal(sbx_command_new((const char *const[]){ NULL }, &command, NULL), -EINVAL);
	assert_int_equal(sbx_command_new(OPTIONS("true"), &command, NULL), 0);
	assert_int_equal(sbx_command_set(command, "protect", "a", NULL), -EINVAL);
	assert_int_equal(sbx_command_set(command, "max-output", "2G", NULL), -E2BIG);
	assert_int_equal(sbx_command_set(command, "pass-env", "A=NEVER_SET", NULL), 0);
	assert_int_equal(command_apply_env(command, &policy, &env, NULL), -EINVAL);
	assert_int_equal(sbx_command_set(command, "env", "A=b=c", NULL), 0);
	assert_int_equal(sbx_command_set(command, "env", "B=literal", NULL), 0);
	assert_int_equal(sbx_command_set(command, "pass-env", "B=HOME", NULL), 0);
	assert_int_equal(command_apply_env(command, &policy, &env, NULL), 0);
	assert_string_equal(strv_env_get(&env, "A"), "b=c");
	assert_string_equal(strv_env_get(&env, "B"), getenv("HOME"));
	sbx_command_free(command);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		resolving_test(test_later_sources_replace_values_and_add_to_lists),
		resolving_test(test_profiles_are_found_or_named),
		resolving_test(test_untrusted_sources_may_set_only_the_listed_keys),
		resolving_test(test_untrusted_sources_only_tighten),
		resolving_test(test_grants_are_exact_and_for_one_plugin),
		resolving_test(test_launch_reads_variables_and_grants_anew),
		resolving_test(test_request_cannot_choose_what_an_allowlisted_name_runs),
		resolving_test(test_any_fault_in_the_config_is_named),
		resolving_test(test_every_encoding_reads_alike),
		resolving_test(test_unreadable_utf16_is_named),
		resolving_test(test_file_of_one_mebibyte_is_the_largest),
		resolving_test(test_bad_and_contradictory_options_are_refused),
		resolving_test(test_enforcement_follows_the_boundary),
		resolving_test(test_fork_adds_to_its_origin_and_keeps_its_base),
		resolving_test(test_later_variable_of_a_command_wins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
