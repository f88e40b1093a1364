#include <pthread.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/text.h"
#include "store/store.h"
#include "tests/unit/testing.h"

enum {
	WRITERS = 8,
	ROWS_EACH = 25,
};

static int rebuild_nothing(void *userdata, struct store_rows *out, struct sbx_error *err)
{
	(void)userdata, (void)out, (void)err;
	return 0;
}

static int rebuild_one_of_each(void *userdata, struct store_rows *out, struct sbx_error *err)
{
	(void)userdata, (void)err;
	store_rows_add_sandbox(out, &(struct sandbox_row){ "p_found", "found", false, 7 });
	return store_rows_add_job(out, &(struct job_row){ "job-1", "p_found", 1, STORE_NEVER });
}

static struct store *open_store(const struct scratch *scratch, store_rebuild_fn *rebuild)
{
	struct store *store = NULL;

	assert_int_equal(store_open(scratch->path, rebuild, NULL, &store, NULL), 0);
	return store;
}

static void put(struct store *store, char *id, char *name, bool owned, uint64_t due_ms)
{
	const struct sandbox_row row = { id, name, owned, due_ms };

	assert_int_equal(store_put_sandbox(store, &row, NULL), 0);
}

/* Checks the ids in @rows, each followed by a space, and empties it. */
static void assert_ids(struct store_rows *rows, const char *expected)
{
	_cleanup_buffer_ struct buffer ids = { 0 };

	for (size_t i = 0; i < rows->sandbox_count; i++)
		buffer_printf(&ids, "%s ", rows->sandboxes[i].id);
	for (size_t i = 0; i < rows->job_count; i++)
		buffer_printf(&ids, "%s ", rows->jobs[i].id);
	store_rows_clear(rows);
	assert_string_equal(ids.data ? ids.data : "", expected);
}

static void assert_match(struct store *store, const char *ref, const char *expected)
{
	struct store_rows rows = { 0 };

	assert_int_equal(store_match_sandboxes(store, ref, &rows, NULL), 0);
	assert_ids(&rows, expected);
}

static void assert_jobs(struct store *store, struct job_filter filter, const char *expected)
{
	struct store_rows rows = { 0 };

	assert_int_equal(store_match_jobs(store, &filter, &rows, NULL), 0);
	assert_ids(&rows, expected);
}

static void run_sql(struct scratch *scratch, const char *sql)
{
	sqlite3 *db;

	assert_int_equal(sqlite3_open(scratch_path(scratch, STORE_FILE), &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
}

static void test_a_ref_is_a_name_or_a_prefix_and_never_a_pattern(void **state)
{
	_cleanup_(store_closep) struct store *store = open_store(*state, rebuild_nothing);

	put(store, "a_12", "web", false, STORE_NEVER);
	put(store, "a_13", NULL, false, STORE_NEVER);
	put(store, "b_12", "x'; DROP TABLE sandboxes; --", false, STORE_NEVER);

	assert_match(store, "", "a_12 a_13 b_12 ");
	assert_match(store, "a_1", "a_12 a_13 ");
	assert_match(store, "web", "a_12 ");
	assert_match(store, "x'; DROP TABLE sandboxes; --", "b_12 ");
	assert_match(store, "we", "");
	assert_match(store, "%", "");
	assert_match(store, "__12", "");
	assert_match(store, "A_", "");
}

static void test_due_rows_without_an_owner_come_first(void **state)
{
	_cleanup_(store_closep) struct store *store = open_store(*state, rebuild_nothing);
	struct store_rows rows = { 0 };

	put(store, "a_owned", NULL, true, 0);
	put(store, "b_due", NULL, false, 100);
	put(store, "c_later", NULL, false, 101);

	assert_int_equal(store_due_sandboxes(store, 100, 9, &rows, NULL), 0);
	assert_ids(&rows, "b_due a_owned ");
	assert_int_equal(store_due_sandboxes(store, 100, 1, &rows, NULL), 0);
	assert_ids(&rows, "b_due ");
}

static void test_jobs_are_filtered_and_go_with_their_sandbox_alone(void **state)
{
	_cleanup_(store_closep) struct store *store = open_store(*state, rebuild_nothing);
	const struct job_row jobs[] = {
		{ "job-c", "a_1", 1, 50 },
		{ "job-b", "a_1", 2, 500 },
		{ "job-a", "b_1", 3, STORE_NEVER },
	};

	put(store, "a_1", NULL, false, STORE_NEVER);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		assert_int_equal(store_put_job(store, &jobs[i], NULL), 0);
	put(store, "a_1", NULL, false, 5);

	assert_jobs(store, (struct job_filter){ 0 }, "job-c job-b job-a ");
	assert_jobs(store, (struct job_filter){ .id_prefix = "job-b" }, "job-b ");
	assert_jobs(store, (struct job_filter){ .sandbox_prefix = "b_" }, "job-a ");
	assert_jobs(store, (struct job_filter){ .running_or_expired_at_ms = 100 }, "job-c job-a ");

	assert_int_equal(store_delete_sandbox(store, "a_1", NULL), 0);
	assert_jobs(store, (struct job_filter){ 0 }, "job-a ");
}

static int turn_recursive_triggers_on(sqlite3 *db, char **message, const void *api)
{
	(void)message, (void)api;
	return sqlite3_exec(db, "PRAGMA recursive_triggers = ON", NULL, NULL, NULL);
}

static void test_jobs_outlast_an_update_whatever_sqlites_defaults(void **state)
{
	sqlite3_auto_extension((void (*)(void))turn_recursive_triggers_on);
	test_jobs_are_filtered_and_go_with_their_sandbox_alone(state);
	sqlite3_reset_auto_extension();
}

static void test_a_newer_database_is_refused_untouched(void **state)
{
	_cleanup_(store_closep) struct store *early = open_store(*state, rebuild_nothing);
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct scratch *scratch = *state;
	struct store *late = NULL;

	put(early, "a_1", NULL, false, 0);
	run_sql(scratch, "DROP TABLE sandboxes; PRAGMA user_version = 1000");
	const char *before = scratch_shell(scratch, "cksum *");

	assert_int_equal(store_open(scratch->path, rebuild_nothing, NULL, &late, &err),
			 -EPROTONOSUPPORT);
	assert_non_null(strstr(err.message, "newer"));
	assert_int_equal(store_delete_sandbox(early, "a_1", NULL), -EPROTONOSUPPORT);
	assert_string_equal(scratch_shell(scratch, "cksum *"), before);
}

static void test_any_damage_is_repaired_under_an_open_handle(void **state)
{
	static const char *const damages[] = {
		"rm sbx.db*",
		": > sbx.db",
		"echo not a database > sbx.db",
		"truncate -s 5000 sbx.db",
		"yes | head -c 50000 > sbx.db",
		"(head -c 1024 sbx.db; yes | head -c 40960) > copy; mv copy sbx.db",
	};
	_cleanup_(store_closep) struct store *store = open_store(*state, rebuild_one_of_each);

	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		put(store, "p_lost", NULL, false, 0);
		assert_match(store, "", "p_found p_lost ");
		scratch_shell(*state, "%s", damages[i]);
		assert_match(store, "", "p_found ");
		assert_jobs(store, (struct job_filter){ 0 }, "job-1 ");
	}

	run_sql(*state, "DROP TABLE jobs");
	assert_jobs(store, (struct job_filter){ 0 }, "job-1 ");
	run_sql(*state, "UPDATE sandboxes SET id = x'00'");
	assert_match(store, "found", "p_found ");
}

struct writer {
	struct store *store;
	pthread_t thread;
	int number;
	int failures;
};

static void *write_rows(void *argument)
{
	struct writer *writer = argument;

	for (int i = 0; i < ROWS_EACH; i++) {
		_cleanup_free_ char *id = text_format("w%d_%d", writer->number, i);
		const struct sandbox_row row = { .id = id };

		writer->failures += store_put_sandbox(writer->store, &row, NULL) < 0;
	}
	return NULL;
}

static void assert_all_written(struct store *store)
{
	_cleanup_rows_ struct store_rows rows = { 0 };

	assert_int_equal(store_match_sandboxes(store, "", &rows, NULL), 0);
	assert_int_equal(rows.sandbox_count, WRITERS * ROWS_EACH);
}

static void test_threads_share_a_store(void **state)
{
	_cleanup_(store_closep) struct store *store = open_store(*state, rebuild_nothing);
	struct writer writers[WRITERS];

	for (int i = 0; i < WRITERS; i++) {
		writers[i] = (struct writer){ .store = store, .number = i };
		assert_int_equal(pthread_create(&writers[i].thread, NULL, write_rows, &writers[i]),
				 0);
	}
	for (int i = 0; i < WRITERS; i++) {
		pthread_join(writers[i].thread, NULL);
		assert_int_equal(writers[i].failures, 0);
	}
	assert_all_written(store);
}

static void test_processes_race_to_make_the_database(void **state)
{
	pid_t children[WRITERS];

	for (int i = 0; i < WRITERS; i++) {
		children[i] = fork();
		if (children[i] == 0) {
			struct writer writer = { open_store(*state, rebuild_nothing), .number = i };

			write_rows(&writer);
			_exit(writer.failures);
		}
	}
	for (int i = 0; i < WRITERS; i++) {
		int status = -1;

		assert_true(children[i] > 0);
		waitpid(children[i], &status, 0);
		assert_int_equal(status, 0);
	}

	_cleanup_(store_closep) struct store *store = open_store(*state, rebuild_nothing);
	assert_all_written(store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_ref_is_a_name_or_a_prefix_and_never_a_pattern),
		scratch_test(test_due_rows_without_an_owner_come_first),
		scratch_test(test_jobs_are_filtered_and_go_with_their_sandbox_alone),
		scratch_test(test_jobs_outlast_an_update_whatever_sqlites_defaults),
		scratch_test(test_a_newer_database_is_refused_untouched),
		scratch_test(test_any_damage_is_repaired_under_an_open_handle),
		scratch_test(test_threads_share_a_store),
		scratch_test(test_processes_race_to_make_the_database),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
