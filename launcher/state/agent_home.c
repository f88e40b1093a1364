/*
 * The user's settings are copied, and not mounted, since agents replace their files by renaming.
 * A record of each copy's version and time tells which ones the sandbox has left alone. Those
 * follow the user's, as on a copy-on-write disk.
 */
#include "launcher/state/agent_home.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/policy/agent.h"

#define TEMPORARY_NAME ".sbx-new"

enum {
	MAX_RECORD_BYTES = 64 << 20,
};

/* Each record maps a path to [version, the copy's modification time in ns]. */
struct home_update {
	const struct reporter *reporter;
	int home_fd;
	json_t *old, *new;
};

static void home_update_clear(struct home_update *update)
{
	closep(&update->home_fd);
	json_decref(update->old);
	json_decref(update->new);
}

/* A file's place in the home. */
struct slot {
	int dir_fd;
	char *name;
};

static void slot_clear(struct slot *slot)
{
	closep(&slot->dir_fd);
	free(slot->name);
}

/* Returns 0 if the sandbox has put something else in the way, and else 1. */
static int slot_open(const struct home_update *update, const char *path, struct slot *out)
{
	_cleanup_free_ char *parent = path_dirname(path), *inside = NULL, *dot = NULL;

	inside = parent ? path_join(parent, TEMPORARY_NAME) : NULL;
	out->name = strdup(path_basename(path));
	if (!inside || !out->name)
		return -ENOMEM;

	int r = walk_beneath(update->home_fd, NULL, inside, WALK_MAKE_PARENTS, &out->dir_fd, &dot,
			     NULL);
	return r == -EXDEV || r == -ENOTDIR || r == -ELOOP || r == -EACCES ? 0 : r < 0 ? r : 1;
}

/* -1 if there is no such file. */
static json_int_t modified_ns(int dir_fd, const char *name)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;

	/* The sandbox chooses the time, so this may wrap. */
	uint64_t ns =
		(uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
	return (json_int_t)ns;
}

/* Whether the sandbox has left the file as @entry, which may be NULL, says that it was. */
static bool is_untouched(int dir_fd, const char *name, const json_t *entry)
{
	return modified_ns(dir_fd, name) ==
	       (entry ? json_integer_value(json_array_get(entry, 1)) : -1);
}

static int write_temporary(int dir_fd, const struct settings_file *file)
{
	struct stat status = { .st_mode = 0600 };
	_cleanup_close_ int from = -1;

	if (file->kind == SETTINGS_SYMLINK)
		return symlinkat(file->content, dir_fd, TEMPORARY_NAME) < 0 ? negative_errno() : 0;
	if (file->kind == SETTINGS_COPY) {
		from = open(file->content, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		if (from < 0 || fstat(from, &status) < 0)
			return negative_errno();
	}

	_cleanup_close_ int to =
		openat(dir_fd, TEMPORARY_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		       (status.st_mode & 0755) | 0600);
	if (to < 0)
		return negative_errno();
	return from >= 0 ? copy_contents(from, to)
			 : write_all(to, file->content, strlen(file->content));
}

static int write_file(const struct slot *slot, const struct settings_file *file)
{
	unlinkat(slot->dir_fd, TEMPORARY_NAME, 0);

	int r = write_temporary(slot->dir_fd, file);
	if (r >= 0 && renameat(slot->dir_fd, TEMPORARY_NAME, slot->dir_fd, slot->name) < 0)
		r = negative_errno();
	return r;
}

static int update_file(struct home_update *update, const struct settings_file *file)
{
	_cleanup_(slot_clear) struct slot slot = { .dir_fd = -1 };
	_cleanup_json_ json_t *name = json_text(file->path);
	json_int_t version = (json_int_t)(file->version >> 1);

	if (!name)
		return -ENOMEM;

	const char *key = json_string_value(name);
	json_t *entry = json_object_get(update->old, key);
	if (entry && json_object_set(update->new, key, entry) < 0)
		return -ENOMEM;
	if (entry && json_integer_value(json_array_get(entry, 0)) == version)
		return 0;

	int r = slot_open(update, file->path, &slot);
	if (r <= 0 || !is_untouched(slot.dir_fd, slot.name, entry))
		return r;
	r = write_file(&slot, file);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	if (file->notice)
		report_notice(update->reporter, "%s", file->notice);

	entry = json_pack("[I,I]", version, modified_ns(slot.dir_fd, slot.name));
	return json_object_set_new(update->new, key, entry) < 0 ? -ENOMEM : 0;
}

/* Removes the copies of files that the user no longer has. */
static void remove_stale(const struct home_update *update)
{
	const char *path;
	json_t *entry;

	json_object_foreach(update->old, path, entry) {
		if (json_object_get(update->new, path))
			continue;

		_cleanup_free_ char *parent = path_dirname(path);
		_cleanup_close_ int fd =
			parent ? open_beneath(update->home_fd, parent, O_LOOKUP) : -1;
		if (fd >= 0 && is_untouched(fd, path_basename(path), entry))
			unlinkat(fd, path_basename(path), 0);
	}
}

static int read_record(const struct sandbox_spec *spec, json_t **ret)
{
	_cleanup_free_ char *path = path_join(spec->dir, SANDBOX_SETTINGS_RECORD);
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = path ? read_file_at(AT_FDCWD, path, MAX_RECORD_BYTES, &text) : -ENOMEM;
	if (r < 0 && r != -ENOENT)
		return r;
	/* Without a record, each file that is there counts as the sandbox's own. */
	*ret = text.size > 0 ? json_loadb(text.data, text.size, 0, NULL) : NULL;
	return 0;
}

static int write_record(const struct sbx_sandbox *sandbox, const json_t *record)
{
	_cleanup_free_ char *text = json_dumps(record, JSON_COMPACT);

	return text ? write_file_at(sandbox->dir_fd, SANDBOX_SETTINGS_RECORD, text, strlen(text),
				    0600, 0)
		    : -ENOMEM;
}

static int make_directories_of_agent(const struct home_update *update, const json_t *agent)
{
	_cleanup_strv_ struct strv directories = { 0 };

	agent_directories(agent, &directories);
	STRV_FOREACH(directory, &directories) {
		_cleanup_(slot_clear) struct slot slot = { .dir_fd = -1 };

		int r = slot_open(update, directory, &slot);
		if (r > 0 && mkdirat(slot.dir_fd, slot.name, 0700) < 0 && errno != EEXIST)
			r = negative_errno();
		if (r < 0)
			return r;
	}
	return directories.failed ? -ENOMEM : 0;
}

int agent_home_update(const struct sbx_sandbox *sandbox, const struct sandbox_spec *origin,
		      const struct agent_settings *settings, struct sbx_error *err)
{
	_cleanup_(home_update_clear) struct home_update update = {
		.reporter = &sandbox->sbx->reporter,
		.home_fd = ensure_directory_at(sandbox->dir_fd, SANDBOX_HOME, 0700),
		.new = json_object(),
	};

	int r = update.home_fd < 0 ? update.home_fd
				   : read_record(origin ? origin : &sandbox->spec, &update.old);
	if (r >= 0)
		r = make_directories_of_agent(&update, sandbox->spec.policy->agent);
	for (size_t i = 0; r >= 0 && i < settings->count; i++) {
		r = update_file(&update, &settings->files[i]);
		if (r < 0)
			return error_errno(err, r, "cannot copy ~/%s", settings->files[i].path);
	}
	if (r >= 0) {
		remove_stale(&update);
		r = write_record(sandbox, update.new);
	}
	return r < 0 ? error_errno(err, r, "cannot set up the home in '%s'", sandbox->spec.dir) : 0;
}
