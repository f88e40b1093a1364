/*
 * Whether a private git holds what the real repository lacks. Besides its refs, that may be named
 * by the log of stashes or by an index. Hostile code wrote those files, so they are read as plain
 * data, and whatever cannot be understood counts as work.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/run.h"
#include "launcher/host/git/settings.h"
#include "launcher/state/git_layout.h"
#include "launcher/state/git_refs.h"
#include "launcher/state/git_staged.h"

enum {
	MAX_FILE_SIZE = 256 << 20,
	MAX_ID_BYTES = 128 << 20,
	MAX_NAMES = 1000,

	/* From gitformat-index(5). */
	INDEX_HEADER_SIZE = 12,
	ENTRY_MODE_AT = 24,
	ENTRY_ID_AT = 40,
	ENTRY_EXTENDED = 0x4000,
	ENTRY_INTENT_TO_ADD = 0x2000, /* among the extended flags */
	MODE_GITLINK = 0160000,
};

struct object_scan {
	const char *git_dir;
	size_t id_size; /* in bytes */
	struct private_objects objects;
};

static uint32_t big_endian(const uint8_t *bytes, size_t size)
{
	uint32_t value = 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

void private_objects_clear(struct private_objects *objects)
{
	buffer_clear(&objects->ids);
	buffer_clear(&objects->paths);
}

/* Follows the digits of an id. */
static int end_object(struct private_objects *out, const char *path)
{
	if (buffer_append_string(&out->ids, "\n") < 0 ||
	    buffer_append(&out->paths, path, strlen(path) + 1) < 0)
		return -ENOMEM;
	return out->ids.size + out->paths.size > MAX_ID_BYTES ? -E2BIG : 0;
}

/* Takes the entry at *@at, and moves that past it. @name is the one before, and becomes its own. */
static int add_index_entry(const struct buffer *index, uint32_t version, size_t id_size, size_t *at,
			   struct buffer *name, struct private_objects *out)
{
	const uint8_t *entry = (const uint8_t *)index->data + *at;
	size_t left = index->size - *at, size = ENTRY_ID_AT + id_size + 2;
	uint32_t extended = 0;

	if (left < size + 2)
		return -EBADMSG;
	if (big_endian(entry + size - 2, 2) & ENTRY_EXTENDED) {
		extended = big_endian(entry + size, 2);
		size += 2;
	}
	/* Version 4 starts a name with how much to take off the one before. */
	size_t dropped = version == 4 ? 0 : name->size;
	for (bool more = version == 4; more && size < left && dropped <= name->size; size++) {
		more = entry[size] & 0x80;
		dropped = (dropped << 7 | (entry[size] & 0x7f)) + more;
	}

	const uint8_t *end = memchr(entry + size, '\0', left - size);
	if (!end || dropped > name->size)
		return -EBADMSG;
	buffer_truncate(name, name->size - dropped);
	if (buffer_printf(name, "%s", (const char *)entry + size) < 0)
		return -ENOMEM;
	size = (size_t)(end - entry) + 1;
	size = version == 4 ? size : (size + 7) / 8 * 8;
	if (size > left)
		return -EBADMSG;
	*at += size;

	if (big_endian(entry + ENTRY_MODE_AT, 4) == MODE_GITLINK ||
	    (extended & ENTRY_INTENT_TO_ADD))
		return 0;
	for (size_t i = 0; i < id_size; i++)
		buffer_printf(&out->ids, "%02x", entry[ENTRY_ID_AT + i]);
	return end_object(out, name->data ? name->data : "");
}

int private_index_ids(const struct buffer *index, size_t id_size, struct private_objects *out)
{
	_cleanup_buffer_ struct buffer name = { 0 };
	const uint8_t *header = (const uint8_t *)index->data;
	size_t at = INDEX_HEADER_SIZE;
	int r = 0;

	if (index->size < at || memcmp(header, "DIRC", 4) != 0)
		return -EBADMSG;

	uint32_t version = big_endian(header + 4, 4);
	if (version < 2 || version > 4)
		return -EBADMSG;
	for (uint32_t count = big_endian(header + 8, 4); r >= 0 && count > 0; count--)
		r = add_index_entry(index, version, id_size, &at, &name, out);
	return r;
}

/* Each line of a reflog starts with the old id and the new one. An autostash is one id. */
int private_log_ids(const struct buffer *log, size_t id_size, struct private_objects *out)
{
	size_t digits = 2 * id_size;

	for (size_t at = 0; at < log->size;) {
		const char *line = log->data + at;
		const char *newline = memchr(line, '\n', log->size - at);
		size_t size = newline ? (size_t)(newline - line) : log->size - at;
		size_t start = size > digits ? digits + 1 : 0;

		if (size < start + digits || !is_object_id(line + start, digits))
			return -EBADMSG;
		buffer_append(&out->ids, line + start, digits);

		int r = end_object(out, "");
		if (r < 0)
			return r;
		at += size + 1;
	}
	return 0;
}

typedef int id_parser(const struct buffer *text, size_t id_size, struct private_objects *out);

static int add_file(struct object_scan *scan, const char *directory, const char *name,
		    id_parser *parse)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_free_ char *path = path_join(directory, name);
	if (!path)
		return -ENOMEM;

	_cleanup_close_ int fd = git_file_open(scan->git_dir, path, GIT_FILE_NO_LINKS);
	if (fd == -ENOENT)
		return git_file_type(scan->git_dir, path, GIT_FILE_NO_LINKS) ? -EBADMSG : 0;

	int r = fd < 0 ? fd : read_all(fd, MAX_FILE_SIZE, &text);
	return r < 0 ? r : parse(&text, scan->id_size, &scan->objects);
}

/* The files of one work tree, whose @directory is "" for the main one. */
static int add_work_tree(struct object_scan *scan, const char *directory)
{
	static const char *const logs[] = {
		"logs/refs/stash",
		"MERGE_AUTOSTASH",
		"rebase-merge/autostash",
		"rebase-apply/autostash",
	};
	_cleanup_strv_ struct strv paths = { 0 };

	int r = private_git_list(scan->git_dir, directory, &paths);
	for (size_t i = 0; r >= 0 && i < paths.count; i++) {
		const char *name = path_basename(paths.items[i]);

		/* With either of these, the refs are not the files in refs/. */
		if (streq(name, "reftable") || (streq(name, "commondir") && !*directory))
			r = -EBADMSG;
		else if (streq(name, "index") || text_after(name, "sharedindex."))
			r = add_file(scan, directory, name, private_index_ids);
	}
	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(logs); i++)
		r = add_file(scan, directory, logs[i], private_log_ids);
	return r;
}

static int add_work_trees(struct object_scan *scan)
{
	_cleanup_strv_ struct strv linked = { 0 };

	int r = private_git_list(scan->git_dir, "worktrees", &linked);
	if (r >= 0)
		r = linked.count > MAX_NAMES ? -E2BIG : add_work_tree(scan, "");
	for (size_t i = 0; r >= 0 && i < linked.count; i++)
		r = add_work_tree(scan, linked.items[i]);
	return r;
}

static int find_id_size(const struct repository *repository, struct sbx_error *err)
{
	_cleanup_settings_ struct settings settings = { 0 };

	int r = settings_load(repository, SETTINGS_REPOSITORY, &settings, err);
	if (r < 0)
		return r;

	const char *hash = settings_get(&settings, "extensions.objectFormat");
	return hash && streq(hash, "sha256") ? 32 : 20;
}

/* @answers has a line for each of @objects: "found", or its id and "missing". */
static bool would_lose_any(struct staged_check *check, const struct private_objects *objects,
			   const char *answers, size_t digits)
{
	const char *path = objects->paths.data, *id = objects->ids.data;

	for (; *id; id += digits + 1, path += strlen(path) + 1) {
		const char *end = strchr(answers, '\n');

		if (!end || (!text_after(answers, "found\n") &&
			     !(*path && staged_add(check, path, id, digits))))
			return true;
		answers = end + 1;
	}
	return !staged_are_safe(check);
}

static int has_work_outside_refs(struct staged_check *check, const char *git_dir,
				 struct sbx_error *err)
{
	const struct repository *repository = check->spec->repository;
	_cleanup_buffer_ struct buffer answers = { 0 };
	struct object_scan scan = { .git_dir = git_dir };

	int r = find_id_size(repository, err);
	if (r < 0)
		return r;

	scan.id_size = (size_t)r;
	r = add_work_trees(&scan);

	_cleanup_(private_objects_clear) struct private_objects objects = scan.objects;
	if (r == -EBADMSG || r == -E2BIG)
		return 1;
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", git_dir);
	if (objects.ids.size == 0)
		return 0;

	const struct host_git call = {
		.repository = repository,
		.arguments = GIT_WORDS("cat-file", "--buffer", "--batch-check=found"),
		.input = &objects.ids,
	};
	r = host_git(&call, &answers, err);
	return r < 0 ? r : would_lose_any(check, &objects, answers.data, 2 * scan.id_size);
}

/* Whether @directory holds a name other than the @usual ones, which may be NULL. */
static bool holds_more(const char *git_dir, const char *directory, const char *const *usual)
{
	_cleanup_strv_ struct strv paths = { 0 };

	if (private_git_list(git_dir, directory, &paths) < 0)
		return true;
	STRV_FOREACH(path, &paths)
		if (!usual || text_index(path_basename(path), usual) < 0)
			return true;
	return false;
}

int sandbox_git_has_work(const struct sandbox_spec *spec, struct sbx_error *err)
{
	return sandbox_git_has_work_besides(spec, NULL, err);
}

int sandbox_git_has_work_besides(const struct sandbox_spec *spec, const struct sbx_changes *changes,
				 struct sbx_error *err)
{
	_cleanup_(staged_check_clear) struct staged_check check = { .spec = spec,
								    .changes = changes };
	_cleanup_(private_refs_clear) struct private_refs refs = { 0 };

	if (!git_is_private(spec))
		return 0;

	_cleanup_free_ char *git_dir = git_state_path(spec, GIT_OWN_DIR);
	if (!git_dir)
		return error_oom(err);
	/* The repositories of submodules that were made inside are not looked into. */
	if (holds_more(git_dir, "modules", NULL))
		return 1;
	/* Most sandboxes never store an object, and then git need not be run. */
	if (!holds_more(git_dir, "objects", GIT_WORDS("info", "pack")) &&
	    !holds_more(git_dir, "objects/pack", NULL))
		return 0;
	if (git_file_type(git_dir, "refs", GIT_FILE_NO_LINKS) != S_IFDIR)
		return 1;

	int r = private_refs_read(spec, &refs, err);
	if (r < 0 || refs.first_unfetched)
		return r < 0 ? r : 1;
	return has_work_outside_refs(&check, git_dir, err);
}
