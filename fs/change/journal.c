#include "fs/change/journal.h"

#include "common/dot_git.h"
#include "common/file.h"
#include "common/json.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"

#define ENTRIES_FILE "entries.json"

void journal_clear(struct journal *journal)
{
	for (size_t i = 0; i < journal->count; i++)
		free(journal->items[i].path);
	free(journal->items);
	for (size_t i = 0; i < journal->rewritten_count; i++)
		free(journal->rewritten[i].path);
	free(journal->rewritten);
	copies_clear(&journal->copies);
	*journal = (struct journal)JOURNAL_INIT;
}

int journal_store(struct journal *journal, const struct content *content,
		  struct journal_version *ret)
{
	copy_number copy;

	int r = copies_store(&journal->copies, content, &copy);
	if (r >= 0)
		*ret = (struct journal_version){ .mode = content->mode, .copy = copy };
	return r;
}

int journal_open(const struct journal *journal, const struct journal_version *version,
		 struct content *out)
{
	return copies_open(&journal->copies, version->mode, version->copy, out);
}

int journal_matches(const struct journal *journal, const struct journal_version *version,
		    const struct content *content)
{
	return copies_match(&journal->copies, version->mode, version->copy, content);
}

int journal_add(struct journal *journal, const char *path, struct journal_entry entry)
{
	if (array_grow(&journal->items, journal->count, sizeof(entry)) < 0 ||
	    !(entry.path = strdup(path)))
		return -ENOMEM;
	journal->items[journal->count++] = entry;
	return 0;
}

int journal_add_rewritten(struct journal *journal, const char *path, struct timespec mtime)
{
	struct rewritten_file file = { .mtime = mtime };

	if (array_grow(&journal->rewritten, journal->rewritten_count, sizeof(file)) < 0 ||
	    !(file.path = strdup(path)))
		return -ENOMEM;
	journal->rewritten[journal->rewritten_count++] = file;
	return 0;
}

static json_t *time_to_json(struct timespec time)
{
	return json_pack("[II]", (json_int_t)time.tv_sec, (json_int_t)time.tv_nsec);
}

static json_t *version_to_json(const struct journal_version *version)
{
	json_int_t mode = version->mode, copy = version->copy;

	if (!version->exact)
		return json_pack("[II]", mode, copy);
	return json_pack("[IIII]", mode, copy, (json_int_t)version->uid, (json_int_t)version->gid);
}

static json_t *entries_to_json(const struct journal *journal)
{
	_cleanup_json_ json_t *entries = json_array();

	for (size_t i = 0; i < journal->count; i++) {
		const struct journal_entry *entry = &journal->items[i];
		json_t *json = json_pack(
			"[ooooooob]", json_bytes(entry->path), version_to_json(&entry->before),
			version_to_json(&entry->after), version_to_json(&entry->original),
			version_to_json(&entry->sandbox), time_to_json(entry->host_mtime),
			time_to_json(entry->sandbox_mtime), entry->ignored);

		if (json_array_append_new(entries, json) < 0)
			return NULL;
	}
	return json_pack("{s:I, s:O}", "token", (json_int_t)journal->token, "entries", entries);
}

int journal_save(struct journal *journal)
{
	_cleanup_free_ char *text = NULL;

	int r = random_bytes(&journal->token, sizeof(journal->token));
	if (r < 0)
		return r;

	_cleanup_json_ json_t *json = entries_to_json(journal);
	r = json_to_text(json, &text, NULL);
	if (r >= 0)
		r = copies_flush(&journal->copies);
	if (r >= 0)
		r = write_file_at(journal->copies.dir_fd, ENTRIES_FILE, text, strlen(text), 0600,
				  WRITE_FILE_SYNC);
	if (r >= 0 && fsync(journal->copies.dir_fd) < 0)
		r = negative_errno();
	return r;
}

static bool read_number(const json_t *json, uint32_t *ret)
{
	json_int_t number = json_integer_value(json);

	*ret = (uint32_t)number;
	return json_is_integer(json) && number >= 0 && number <= UINT32_MAX;
}

static bool read_version(const json_t *json, struct journal_version *ret)
{
	const json_t *copy = json_array_get(json, 1);
	bool exact = json_array_size(json) == 4;
	uint32_t mode, uid = 0, gid = 0;

	if ((!exact && json_array_size(json) != 2) ||
	    !read_number(json_array_get(json, 0), &mode) || !json_is_integer(copy))
		return false;
	if (exact && (!read_number(json_array_get(json, 2), &uid) ||
		      !read_number(json_array_get(json, 3), &gid)))
		return false;

	*ret = (struct journal_version){ (mode_t)mode, json_integer_value(copy), exact, uid, gid };
	if (mode_is_file(ret->mode))
		return ret->copy != 0;
	return ret->copy == 0 && (ret->mode == 0 || S_ISDIR(ret->mode));
}

/* A missing time is zero. */
static bool read_time(const json_t *json, struct timespec *ret)
{
	json_int_t nanoseconds = json_integer_value(json_array_get(json, 1));

	*ret = (struct timespec){ (time_t)json_integer_value(json_array_get(json, 0)),
				  (long)nanoseconds };
	return nanoseconds >= 0 && nanoseconds < 1000000000;
}

/* Not even a damaged record may lead out of the base, or into a git directory. */
static int check_path(const struct journal *journal, const char *path)
{
	_cleanup_free_ char *normal = NULL;

	if (!path || *path == '\0' || *path == '/' || path_has_dot_git(path) ||
	    (journal->count > 0 && strcmp(journal->items[journal->count - 1].path, path) >= 0))
		return -EBADMSG;

	int r = path_normalize(path, &normal);
	if (r == -ENOMEM)
		return r;
	return r >= 0 && streq(normal, path) ? 0 : -EBADMSG;
}

static int read_entry(struct journal *journal, const json_t *json)
{
	struct journal_entry entry = { .ignored = json_is_true(json_array_get(json, 7)) };
	_cleanup_free_ char *path = NULL;

	if (!read_version(json_array_get(json, 1), &entry.before) ||
	    !read_version(json_array_get(json, 2), &entry.after) ||
	    !read_version(json_array_get(json, 3), &entry.original) ||
	    !read_version(json_array_get(json, 4), &entry.sandbox) ||
	    !read_time(json_array_get(json, 5), &entry.host_mtime) ||
	    !read_time(json_array_get(json, 6), &entry.sandbox_mtime))
		return -EBADMSG;

	int r = json_read_bytes(json_array_get(json, 0), &path);
	if (r >= 0)
		r = check_path(journal, path);
	return r < 0 ? r : journal_add(journal, path, entry);
}

int journal_parse(struct journal *journal, const char *text, size_t size)
{
	_cleanup_json_ json_t *json = json_loadb(text, size, 0, NULL);
	const json_t *entries = json_object_get(json, "entries");

	if (!json_is_array(entries) ||
	    !read_number(json_object_get(json, "token"), &journal->token))
		return -EBADMSG;

	for (size_t i = 0; i < json_array_size(entries); i++) {
		int r = read_entry(journal, json_array_get(entries, i));
		if (r < 0)
			return r;
	}
	return 0;
}

int journal_load(struct journal *journal, int dir_fd)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = copies_load(dir_fd, &journal->copies);
	if (r >= 0)
		r = read_file_at(dir_fd, ENTRIES_FILE, SIZE_MAX, &text);
	return r < 0 ? r : journal_parse(journal, text.data, text.size);
}
