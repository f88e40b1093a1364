/* The upper layer's log and content files, through crashes, damage and compaction. */
#include "tests/unit/testing.h"

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/layer/log.h"
#include "fs/layer/upper.h"

static const struct timespec born = { 1000, 1 };

static struct upper *open_layer(struct scratch *scratch, const char *name, bool writable)
{
	struct upper *upper = NULL;

	assert_int_equal(upper_open(scratch_path(scratch, name), writable, born, &upper, NULL), 0);
	return upper;
}

static const struct inode *named(const struct upper *upper, const char *name)
{
	const struct entry *entry = index_entry(&upper->index, upper->index.root, name);

	return entry ? entry->inode : NULL;
}

static void add_file(struct upper *upper, const char *name, const char *text)
{
	struct inode_record file = { .id = upper_new_id(upper), .mode = S_IFREG | 0644 };

	if (text) {
		_cleanup_close_ int fd = content_create(upper, &file.content);

		file.size = strlen(text);
		assert_int_equal(write_all(fd, text, file.size), 0);
	}
	upper_put_inode(upper, &file);
	upper_put_name(upper, upper->index.root, name, file.id, born);
	assert_int_equal(upper_commit(upper), 0);
	upper_collect_garbage(upper);
}

static void remove_file(struct upper *upper, const char *name)
{
	upper_put_name(upper, upper->index.root, name, 0, born);
	assert_int_equal(upper_commit(upper), 0);
	upper_collect_garbage(upper);
}

/* A log that adds "one", "two" and "six", and where the last two frames start. */
static void three_frames(struct scratch *scratch, struct buffer *log, size_t starts[2])
{
	_cleanup_(upper_freep) struct upper *upper = open_layer(scratch, "upper", true);

	add_file(upper, "one", NULL);
	starts[0] = upper->log_size;
	add_file(upper, "two", NULL);
	starts[1] = upper->log_size;
	add_file(upper, "six", NULL);
	assert_int_equal(read_file_at(scratch->fd, "upper/log", SIZE_MAX, log), 0);
}

static void write_log(struct scratch *scratch, const void *data, size_t size)
{
	assert_int_equal(write_file_at(scratch->fd, "upper/log", data, size, 0600, 0), 0);
}

static void test_nothing_is_created_before_the_first_change(void **state)
{
	_cleanup_(upper_freep) struct upper *upper = open_layer(*state, "upper", true);

	assert_int_equal(upper_finish_writes(upper), 0);
	assert_string_equal(scratch_shell(*state, "ls"), "");
	add_file(upper, "f", NULL);
	assert_non_null(strstr(scratch_shell(*state, "ls upper"), "log"));
}

static void test_log_cut_anywhere_keeps_the_whole_frames_and_goes_on(void **state)
{
	_cleanup_buffer_ struct buffer log = { 0 };
	size_t starts[2];

	three_frames(*state, &log, starts);
	for (size_t size = starts[0]; size < log.size; size++) {
		write_log(*state, log.data, size);

		_cleanup_(upper_freep) struct upper *writer = open_layer(*state, "upper", true);
		add_file(writer, "next", NULL);

		_cleanup_(upper_freep) struct upper *reader = open_layer(*state, "upper", false);
		assert_non_null(named(reader, "one"));
		assert_int_equal(named(reader, "two") != NULL, size >= starts[1]);
		assert_null(named(reader, "six"));
		assert_non_null(named(reader, "next"));
	}
}

static void test_zeros_after_a_power_cut_end_the_log(void **state)
{
	_cleanup_buffer_ struct buffer log = { 0 };
	size_t starts[2];

	three_frames(*state, &log, starts);
	memset(log.data + starts[0] + 20, 0, log.size - starts[0] - 20);
	write_log(*state, log.data, log.size);

	_cleanup_(upper_freep) struct upper *upper = open_layer(*state, "upper", true);
	assert_int_equal(upper->index.entries.count, 1);
}

static void test_damage_before_the_end_is_refused_and_left_alone(void **state)
{
	struct scratch *scratch = *state;
	_cleanup_buffer_ struct buffer log = { 0 };
	size_t starts[2];

	three_frames(scratch, &log, starts);
	_cleanup_free_ char *offset = text_format("at byte %zu", starts[0]);
	for (size_t at = starts[0]; at < starts[1]; at++) {
		_cleanup_error_ struct sbx_error err = { 0 };
		struct upper *upper;
		struct stat status;

		log.data[at] ^= 4;
		write_log(scratch, log.data, log.size);
		log.data[at] ^= 4;
		assert_int_equal(
			upper_open(scratch_path(scratch, "upper"), true, born, &upper, &err),
			-EBADMSG);
		assert_non_null(strstr(err.message, offset));
		assert_int_equal(fstatat(scratch->fd, "upper/log", &status, 0), 0);
		assert_int_equal(status.st_size, log.size);
	}
}

static void test_first_version_is_read_and_rewritten_at_the_first_change(void **state)
{
	_cleanup_buffer_ struct buffer log = { 0 };
	size_t starts[2];

	three_frames(*state, &log, starts);
	log.data[8] = 1;
	write_log(*state, log.data, log.size);

	_cleanup_(upper_freep) struct upper *upper = open_layer(*state, "upper", true);
	assert_int_equal(scratch_read(*state, "upper/log")[8], 1);
	add_file(upper, "new", NULL);
	assert_int_equal(scratch_read(*state, "upper/log")[8], LOG_VERSION);

	_cleanup_(upper_freep) struct upper *again = open_layer(*state, "upper", false);
	assert_true(named(again, "one") && named(again, "new"));
}

static void test_hash_that_the_list_of_reads_stores_is_fixed(void **state)
{
	(void)state;
	assert_int_equal(hash_seeded(0, "more than a word", 16) ^ hash_seeded(7, "odd", 3),
			 UINT64_C(0x4f1d42e0455d22f3));
}

static void test_newer_version_is_refused(void **state)
{
	struct upper *upper;

	scratch_write(*state, "upper/5", "content that nothing refers to");
	write_log(*state, "sbxupper\3\0\0\0", LOG_HEADER_SIZE);
	assert_int_equal(upper_open(scratch_path(*state, "upper"), true, born, &upper, NULL),
			 -EPROTONOSUPPORT);
	assert_non_null(scratch_read(*state, "upper/5"));
}

static void test_frame_has_the_documented_bytes(void **state)
{
	static const char expected[] = "\x09\0\0\0\xf6\xff\xff\xff\x83\x92\x06\xe3"
				       "123456789"
				       "\x03\x01n\0\xac\x02\xe8\x07\x01";
	_cleanup_buffer_ struct buffer out = { 0 };

	(void)state;
	log_begin_frame(&out);
	buffer_append_string(&out, "123456789");
	assert_int_equal(log_end_frame(&out, 0), 0);
	record_encode(&(struct record){ RECORD_NAME, .name = { 1, 300, "n", born } }, &out);
	assert_int_equal(out.size, sizeof(expected) - 1);
	assert_memory_equal(out.data, expected, out.size);
}

static int apply(struct index *index, struct record record)
{
	_cleanup_buffer_ struct buffer out = { 0 };

	record_encode(&record, &out);
	return (int)index_apply_all(index, out.data, out.size);
}

static int name(struct index *index, uint64_t directory, const char *text, uint64_t inode)
{
	return apply(index,
		     (struct record){ RECORD_NAME, .name = { directory, inode, text, born } });
}

static void test_records_cannot_make_a_cycle_or_a_way_out(void **state)
{
	_cleanup_(index_clear) struct index index = { 0 };
	struct record directory = { RECORD_INODE, .inode = { .id = 2, .mode = S_IFDIR } };

	(void)state;
	assert_int_equal(index_init(&index), 0);
	assert_int_equal(apply(&index, directory), 1);
	directory.inode.id = 3;
	assert_int_equal(apply(&index, directory), 1);
	assert_int_equal(name(&index, 2, "child", 3), 1);

	assert_int_equal(name(&index, 3, "parent", 2), -EBADMSG);
	assert_int_equal(name(&index, 1, "second", 3), -EBADMSG);
	assert_int_equal(name(&index, 1, "..", 2), -EBADMSG);
	assert_int_equal(name(&index, 1, "a/b", 2), -EBADMSG);
	assert_int_equal(name(&index, 1, "...", 2), 1);
	directory.inode.base_path = "a/../../b";
	assert_int_equal(apply(&index, directory), -EBADMSG);
	directory.inode.base_path = "/etc";
	assert_int_equal(apply(&index, directory), -EBADMSG);
}

static void test_compaction_bounds_the_log_and_keeps_what_counts(void **state)
{
	_cleanup_(upper_freep) struct upper *upper = open_layer(*state, "upper", true);
	uint64_t before = 0;

	add_file(upper, "kept", "text");
	upper_put_original(upper, &(struct original_record){ .path = "a/b", .mode = S_IFREG });
	upper_put_seen(upper, "c", born);
	for (size_t round = 0; upper->log_size >= before; round++) {
		assert_true(round < 100000);
		before = upper->log_size;
		add_file(upper, "temporary", NULL);
		remove_file(upper, "temporary");
	}
	add_file(upper, "later", NULL);
	assert_true(upper->log_size < 1000);

	_cleanup_(upper_freep) struct upper *again = open_layer(*state, "upper", false);
	assert_int_equal(again->index.entries.count, 2);
	assert_int_equal(named(again, "kept")->record.size, 4);
	assert_non_null(index_original(&again->index, "a/b", 3));
	assert_non_null(index_seen(&again->index, "c"));
	assert_int_equal(again->index.counters.next_inode, upper->index.counters.next_inode);
}

static void test_writer_removes_content_that_nothing_refers_to(void **state)
{
	struct upper *upper = open_layer(*state, "upper", true);

	add_file(upper, "kept", "one");
	add_file(upper, "removed", "two");
	remove_file(upper, "removed");
	assert_null(scratch_read(*state, "upper/2"));
	upper_free(upper);

	scratch_write(*state, "upper/3", "made just before a crash");
	upper_free(open_layer(*state, "upper", false));
	assert_non_null(scratch_read(*state, "upper/3"));
	upper_free(open_layer(*state, "upper", true));
	assert_null(scratch_read(*state, "upper/3"));
	assert_string_equal(scratch_read(*state, "upper/1"), "one");
}

static void test_fork_has_the_birth_and_outlives_its_origin(void **state)
{
	_cleanup_(upper_freep) struct upper *origin = open_layer(*state, "upper", true);
	_cleanup_(upper_freep) struct upper *fork = NULL;
	const char *path = scratch_path(*state, "fork");

	add_file(origin, "f", "text");
	assert_int_equal(upper_fork(origin, path, NULL), 0);
	remove_file(origin, "f");

	assert_int_equal(upper_open(path, true, (struct timespec){ 2000, 0 }, &fork, NULL), 0);
	assert_int_equal(fork->index.counters.born.tv_sec, born.tv_sec);
	assert_non_null(named(fork, "f"));
	assert_string_equal(scratch_read(*state, "fork/1"), "text");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_nothing_is_created_before_the_first_change),
		scratch_test(test_log_cut_anywhere_keeps_the_whole_frames_and_goes_on),
		scratch_test(test_zeros_after_a_power_cut_end_the_log),
		scratch_test(test_damage_before_the_end_is_refused_and_left_alone),
		scratch_test(test_first_version_is_read_and_rewritten_at_the_first_change),
		cmocka_unit_test(test_hash_that_the_list_of_reads_stores_is_fixed),
		scratch_test(test_newer_version_is_refused),
		cmocka_unit_test(test_frame_has_the_documented_bytes),
		cmocka_unit_test(test_records_cannot_make_a_cycle_or_a_way_out),
		scratch_test(test_compaction_bounds_the_log_and_keeps_what_counts),
		scratch_test(test_writer_removes_content_that_nothing_refers_to),
		scratch_test(test_fork_has_the_birth_and_outlives_its_origin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
