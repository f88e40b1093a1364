/* Sandboxes from their making to their removal, through the library and with no command run. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/text.h"
#include "launcher/api/workspace/exclusive.h"
#include "launcher/state/description.h"
#include "launcher/state/ids.h"
#include "launcher/state/state_dir.h"
#include "store/store.h"
#include "tests/unit/testing.h"

enum {
	HOUR_MS = 3600000,
	RACERS = 8,
};

DEFINE_CLEANUP(struct sbx *, sbx_close)
DEFINE_CLEANUP(struct sbx_options *, sbx_options_free)

#define _cleanup_sbx_ _cleanup_(sbx_closep)

static struct sbx *open_state(struct scratch *scratch)
{
	struct sbx *sbx = NULL;

	setenv("HOME", scratch_mkdir(scratch, "home"), 1);
	unsetenv("XDG_CONFIG_HOME");
	assert_int_equal(sbx_open(scratch_path(scratch, "state"), &sbx, NULL), 0);
	return sbx;
}

static int try_create(struct sbx *sbx, const char *plugin, const char *name, uint64_t ttl_ms,
		      unsigned flags, struct sbx_sandbox **ret)
{
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;

	int r = sbx_options_new(&options, NULL);
	if (r >= 0)
		r = sbx_options_set(options, "empty", NULL, NULL);
	if (r >= 0)
		r = sbx_options_set(options, "plugin", plugin, NULL);
	return r < 0 ? r : sbx_create(sbx, options, name, ttl_ms, flags, ret, NULL);
}

static struct sbx_sandbox *create(struct sbx *sbx, const char *name, uint64_t ttl_ms,
				  unsigned flags)
{
	struct sbx_sandbox *sandbox = NULL;

	assert_int_equal(try_create(sbx, "p", name, ttl_ms, flags, &sandbox), 0);
	return sandbox;
}

static int find(struct sbx *sbx, const char *ref)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	return sbx_find(sbx, ref, &sandbox, NULL);
}

/* Returns how many it removed. */
static size_t sweep(struct sbx *sbx, unsigned flags, uint64_t older_than_ms)
{
	_cleanup_free_ char *text = NULL;

	assert_int_equal(sbx_sweep(sbx, flags, older_than_ms, &text, NULL), 0);
	_cleanup_json_ json_t *report = json_loads(text, 0, NULL);
	return json_array_size(json_object_get(report, "removed"));
}

static size_t count_listed(struct sbx *sbx, const char *state)
{
	_cleanup_free_ char *text = NULL;

	assert_int_equal(sbx_list(sbx, NULL, state, &text, NULL), 0);
	_cleanup_json_ json_t *list = json_loads(text, 0, NULL);
	return json_array_size(list);
}

static void set_last_use(const struct sbx_sandbox *sandbox, unsigned hours_ago)
{
	const struct timespec then = { .tv_sec = time(NULL) - (time_t)hours_ago * 3600 };

	assert_int_equal(utimensat(sandbox->dir_fd, SANDBOX_DESCRIPTION,
				   (struct timespec[]){ then, then }, 0),
			 0);
}

static void test_ids_that_could_be_paths_are_not_valid(void **state)
{
	static const char *const bad[] = { "", "_", "p", "p_", "_t", "../p_t", "p_t/..", ".._t" };
	char id[sizeof("a.b-c_") + SANDBOX_TOKEN_SIZE] = "a.b-c_";
	_cleanup_free_ char *job = NULL;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(sandbox_id_is_valid(bad[i]));
	assert_int_equal(sandbox_token_new(id + strlen(id), NULL), 0);
	assert_true(sandbox_id_is_valid(id));
	assert_true(sandbox_id_has_plugin(id, "a.b-c"));
	assert_false(sandbox_id_has_plugin(id, "a.b"));

	assert_int_equal(job_id_new(&job, NULL), 0);
	assert_true(job_id_is_valid(job));
	assert_int_equal(job[strlen("job-12345678-1234-")], '4');
	assert_false(job_id_is_valid("job-../../../../../../../../../../../../"));
}

static void test_a_ref_is_an_id_a_name_or_a_unique_prefix(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);
	_cleanup_sandbox_ struct sbx_sandbox *first = create(sbx, NULL, 0, 0);

	assert_int_equal(find(sbx, "p_"), 0);
	sbx_sandbox_close(create(sbx, "p", 0, 0));
	assert_int_equal(find(sbx, "p_"), -EINVAL);
	assert_int_equal(find(sbx, "p"), 0);
	assert_int_equal(find(sbx, first->spec.id), 0);
	assert_int_equal(find(sbx, ""), -EINVAL);
	assert_int_equal(find(sbx, "../sandboxes"), -ENOENT);
	assert_int_equal(sbx_destroy(sbx, "p_", NULL), -EINVAL);
	assert_int_equal(count_listed(sbx, NULL), 2);

	_cleanup_free_ char *start = strndup(first->spec.id, strlen(first->spec.id) - 1);
	assert_int_equal(find(sbx, start), 0);
	sbx_sandbox_close(create(sbx, start, 0, 0));
	assert_int_equal(find(sbx, start), -EINVAL);
	sbx_sandbox_close(create(sbx, "p_name_", 0, 0));
	assert_int_equal(find(sbx, "p_name_"), 0);
}

static void test_a_name_is_reused_only_for_the_same_request(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);
	_cleanup_sandbox_ struct sbx_sandbox *first = create(sbx, "n", HOUR_MS, 0);
	_cleanup_sandbox_ struct sbx_sandbox *again = create(sbx, "n", HOUR_MS, 0);
	_cleanup_sandbox_ struct sbx_sandbox *other = NULL;

	assert_string_equal(first->spec.id, again->spec.id);
	assert_int_equal(try_create(sbx, "p", "n", 0, 0, &other), -EEXIST);
	assert_int_equal(try_create(sbx, "q", "n", HOUR_MS, 0, &other), -EEXIST);
	assert_int_equal(try_create(sbx, "p", "n", HOUR_MS, SBX_CREATE_OWNED, &other), -EEXIST);
	assert_int_equal(try_create(sbx, "p", "a/b", 0, 0, &other), -EINVAL);

	set_last_use(first, 2);
	other = create(sbx, "n", 0, 0);
	assert_int_equal(find(sbx, first->spec.id), -ENOENT);
}

static void *create_named(void *sbx)
{
	struct sbx_sandbox *sandbox = NULL;

	try_create(sbx, "p", "shared", 0, 0, &sandbox);
	return sandbox;
}

static void test_threads_that_race_for_a_name_get_one_sandbox(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);
	pthread_t threads[RACERS];

	for (size_t i = 0; i < RACERS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, create_named, sbx), 0);
	for (size_t i = 0; i < RACERS; i++) {
		void *sandbox = NULL;

		pthread_join(threads[i], &sandbox);
		assert_non_null(sandbox);
		sbx_sandbox_close(sandbox);
	}
	assert_int_equal(count_listed(sbx, NULL), 1);
}

static void test_a_restricted_handle_knows_one_plugin(void **state)
{
	_cleanup_sbx_ struct sbx *all = open_state(*state), *own = open_state(*state);
	_cleanup_sandbox_ struct sbx_sandbox *foreign = create(all, "n", 0, 0), *mine = NULL;

	assert_int_equal(sbx_restrict_to_plugin(own, "q", NULL), 0);
	assert_int_equal(sbx_restrict_to_plugin(own, "p", NULL), -EPERM);
	assert_int_equal(find(own, foreign->spec.id), -ENOENT);
	assert_int_equal(find(own, "n"), -ENOENT);
	assert_int_equal(sbx_destroy(own, foreign->spec.id, NULL), 0);
	assert_int_equal(sweep(own, SBX_SWEEP_OLDER_THAN | SBX_SWEEP_FORCE, 0), 0);
	assert_int_equal(try_create(own, "p", NULL, 0, 0, &mine), -EPERM);

	assert_int_equal(try_create(own, "q", "n", 0, 0, &mine), 0);
	assert_int_equal(count_listed(own, NULL), 1);
	assert_int_equal(find(own, "n"), 0);
	assert_int_equal(find(all, "n"), -EINVAL);
}

static void test_an_owned_sandbox_is_an_orphan_once_its_handle_goes(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);
	struct sbx_sandbox *kept = create(sbx, "kept", 0, SBX_CREATE_OWNED);
	struct sbx_sandbox *meant = create(sbx, "meant", 0, SBX_CREATE_OWNED | SBX_CREATE_KEEP);
	struct sbx_sandbox *dropped = create(sbx, "dropped", 0, SBX_CREATE_OWNED);

	assert_int_equal(sweep(sbx, SBX_SWEEP_OLDER_THAN | SBX_SWEEP_FORCE, 0), 0);
	assert_int_equal(sbx_dispose(kept, SBX_DISPOSE_KEEP, NULL), 1);
	sbx_sandbox_close(kept);
	sbx_sandbox_close(meant);
	sbx_sandbox_close(dropped);

	assert_int_equal(count_listed(sbx, "orphaned"), 1);
	assert_int_equal(sweep(sbx, SBX_SWEEP_DRY_RUN, 0), 1);
	assert_int_equal(sweep(sbx, 0, 0), 1);
	assert_int_equal(find(sbx, "dropped"), -ENOENT);
	assert_int_equal(count_listed(sbx, "stopped"), 2);
}

static void test_a_ttl_counts_from_the_last_use(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);
	_cleanup_sandbox_ struct sbx_sandbox *brief = create(sbx, NULL, HOUR_MS, 0);
	_cleanup_sandbox_ struct sbx_sandbox *endless = create(sbx, NULL, INT64_MAX, 0);

	set_last_use(endless, 2);
	set_last_use(brief, 2);
	sandbox_touch(brief);
	assert_int_equal(sweep(sbx, 0, 0), 0);
	set_last_use(brief, 2);
	assert_int_equal(sweep(sbx, 0, 0), 1);

	assert_int_equal(sweep(sbx, SBX_SWEEP_OLDER_THAN, UINT64_C(3) * HOUR_MS), 0);
	assert_int_equal(sweep(sbx, SBX_SWEEP_OLDER_THAN, HOUR_MS), 1);
}

static void test_a_running_command_holds_off_sweeps_and_writers(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = create(sbx, NULL, HOUR_MS, 0);
	_cleanup_close_ int command = sandbox_open_locks(sandbox, NULL);

	set_last_use(sandbox, 2);
	assert_int_equal(lock_take(command, SANDBOX_LOCK_COMMAND, LOCK_FLAG_SHARED), 0);
	assert_int_equal(count_listed(sbx, "running"), 1);
	assert_int_equal(sweep(sbx, SBX_SWEEP_OLDER_THAN | SBX_SWEEP_FORCE, 0), 0);
	assert_int_equal(sandbox_take_exclusive(sandbox, "allow", NULL), -EBUSY);

	closep(&command);
	assert_int_equal(sweep(sbx, 0, 0), 1);
	assert_int_equal(sandbox_take_exclusive(sandbox, "apply", NULL), -ENOENT);
	assert_int_equal(sbx_dispose(sandbox, SBX_DISPOSE_KEEP, NULL), 0);
}

static void test_remains_are_swept_but_not_while_they_are_made(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);
	const struct sandbox_row rows[] = { { .id = "p_rowalone" }, { .id = "../../home" } };

	scratch_write(*state, "state/sandboxes/p_halfmade/home/file", "x");
	scratch_write(*state, "state/sandboxes/notes/file", "x");
	scratch_write(*state, "home/file", "x");
	scratch_shell(*state, "ln -s ../../home state/sandboxes/p_link");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_int_equal(store_put_sandbox(sbx->store, &rows[i], NULL), 0);

	_cleanup_close_ int making = state_lock_take(sbx, STATE_LOCK_SANDBOX, "p_halfmade", NULL);
	assert_int_equal(count_listed(sbx, NULL), 0);
	assert_int_equal(sweep(sbx, 0, 0), 3);
	closep(&making);
	assert_int_equal(sweep(sbx, 0, 0), 1);
	assert_int_equal(sweep(sbx, 0, 0), 0);
	assert_string_equal(scratch_shell(*state, "echo home/* state/sandboxes/* | tr -d '\\n'"),
			    "home/file state/sandboxes/notes");
}

static void test_a_directory_without_a_row_is_adopted(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = create(sbx, "n", 0, 0);

	assert_int_equal(store_delete_sandbox(sbx->store, sandbox->spec.id, NULL), 0);
	assert_int_equal(sweep(sbx, SBX_SWEEP_FORCE, 0), 0);
	assert_int_equal(store_delete_sandbox(sbx->store, sandbox->spec.id, NULL), 0);
	assert_int_equal(find(sbx, "n"), 0);
}

static void test_a_description_that_cannot_be_read_spares_what_may_be_work(void **state)
{
	_cleanup_sbx_ struct sbx *sbx = open_state(*state);

	scratch_write(*state, "state/sandboxes/p_untouched/sandbox.json", "");
	scratch_write(*state, "state/sandboxes/p_changed/sandbox.json", "{\"version\": 1}");
	scratch_mkdir(*state, "state/sandboxes/p_changed/upper");
	scratch_write(*state, "state/sandboxes/p_newer/sandbox.json", "{\"version\": 2}");

	assert_int_equal(sweep(sbx, 0, 0), 1);
	assert_int_equal(find(sbx, "p_changed"), -EBADMSG);
	assert_int_equal(sweep(sbx, SBX_SWEEP_FORCE, 0), 1);
	assert_int_equal(sbx_destroy(sbx, "p_newer", NULL), -EPROTONOSUPPORT);
	assert_int_equal(find(sbx, "p_newer"), -EPROTONOSUPPORT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_ids_that_could_be_paths_are_not_valid),
		scratch_test(test_a_ref_is_an_id_a_name_or_a_unique_prefix),
		scratch_test(test_a_name_is_reused_only_for_the_same_request),
		scratch_test(test_threads_that_race_for_a_name_get_one_sandbox),
		scratch_test(test_a_restricted_handle_knows_one_plugin),
		scratch_test(test_an_owned_sandbox_is_an_orphan_once_its_handle_goes),
		scratch_test(test_a_ttl_counts_from_the_last_use),
		scratch_test(test_a_running_command_holds_off_sweeps_and_writers),
		scratch_test(test_remains_are_swept_but_not_while_they_are_made),
		scratch_test(test_a_directory_without_a_row_is_adopted),
		scratch_test(test_a_description_that_cannot_be_read_spares_what_may_be_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
