#include "launcher/state/undo_record.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/state/base_identity.h"
#include "launcher/state/description.h"
#include "launcher/state/ids.h"

#define UNDO_DIR "undo"
/* It exists only while it holds a record, so that looking for a crash takes one system call. */
#define PENDING_DIR ".pending"
#define LOCK_FILE ".lock"
#define HEADER_FILE "apply.json"

enum {
	FORMAT_VERSION = 2,
	HEADER_SIZE_LIMIT = 1 << 20,
	LOCK_IN_USE = 0, /* shared while undo/ is open. All other locks are those of paths */
	RECORD_LIFETIME_MS = 24 * 60 * 60 * 1000,
};

static const char *const phase_suffixes[] = {
	[PHASE_DRAFT] = ".draft",    [PHASE_APPLYING] = ".applying", [PHASE_APPLIED] = ".applied",
	[PHASE_KEPT] = "",	     [PHASE_UNDOING] = ".undoing",   [PHASE_UNDONE] = ".undone",
	[PHASE_REMOVING] = ".trash", [PHASE_REVERTED] = ".reverted",
};

bool undo_dir_has_pending(const struct sbx *sbx)
{
	return faccessat(sbx->state_fd, UNDO_DIR "/" PENDING_DIR, F_OK, 0) == 0;
}

static int open_lock_file(const struct undo_dir *dir)
{
	int fd = openat(dir->fd, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	return fd < 0 ? negative_errno() : fd;
}

int undo_dir_open(struct sbx *sbx, bool create, struct undo_dir *out, struct sbx_error *err)
{
	out->sbx = sbx;
	int r = out->fd = create ? ensure_directory_at(sbx->state_fd, UNDO_DIR, 0700)
				 : open_directory_at(sbx->state_fd, UNDO_DIR);
	if (r >= 0)
		r = out->locks = open_lock_file(out);
	if (r >= 0)
		r = lock_take(out->locks, LOCK_IN_USE, LOCK_FLAG_SHARED | LOCK_FLAG_WAIT);
	return r < 0 ? error_errno(err, r, "cannot open '%s/" UNDO_DIR "'", sbx->state_dir) : 0;
}

/* PHASE_KEPT if @name has none of the other suffixes. */
static enum undo_phase phase_of_pending(const char *name)
{
	for (size_t phase = 0; phase < ARRAY_SIZE(phase_suffixes); phase++)
		if (phase != PHASE_KEPT && text_ends_with(name, phase_suffixes[phase]))
			return (enum undo_phase)phase;
	return PHASE_KEPT;
}

static bool is_incomplete(enum undo_phase phase)
{
	return phase == PHASE_DRAFT || phase == PHASE_REMOVING;
}

static void remove_incomplete(const struct undo_dir *dir)
{
	_cleanup_close_ int fd = open_directory_at(dir->fd, PENDING_DIR);
	_cleanup_strv_ struct strv names = { 0 };

	if (fd < 0 || list_names_at(fd, ".", &names) < 0)
		return;
	STRV_FOREACH(name, &names)
		if (is_incomplete(phase_of_pending(name)))
			subtree_remove(fd, name, NULL);
	unlinkat(dir->fd, PENDING_DIR, AT_REMOVEDIR);
}

void undo_dir_close(struct undo_dir *dir)
{
	/* Release first, or two that close at once would each leave the work to the other. */
	if (dir->locks >= 0 && lock_release(dir->locks, LOCK_IN_USE) >= 0 &&
	    lock_take(dir->locks, LOCK_IN_USE, 0) >= 0) {
		remove_incomplete(dir);
		lock_release(dir->locks, LOCK_IN_USE);
	}
	closep(&dir->locks);
	closep(&dir->fd);
}

/* From the root down, a shared lock for each directory above @base, and then its own. */
int undo_dir_lock_base(const struct undo_dir *dir, const char *base)
{
	size_t length = streq(base, "/") ? 0 : strlen(base);
	_cleanup_close_ int fd = open_lock_file(dir);
	int r = fd;

	for (size_t size = 0; r >= 0 && size <= length; size++)
		if (size == length || base[size] == '/')
			r = lock_take(fd, 1 + ((unsigned)hash_bytes(base, size) >> 2),
				      size < length ? LOCK_FLAG_SHARED : 0);
	return r < 0 ? r : take_fd(&fd);
}

/* The directory that holds a record in a given phase, and the record's name there. */
struct record_location {
	int dir_fd;
	char *name;
};

static void location_clear(struct record_location *location)
{
	closep(&location->dir_fd);
	free(location->name);
}

#define _cleanup_location_ _cleanup_(location_clear)

static int location_open(const struct undo_record *record, enum undo_phase phase,
			 struct record_location *out)
{
	*out = (struct record_location){
		.dir_fd = ensure_directory_at(record->dir->fd,
					      phase == PHASE_KEPT ? "." : PENDING_DIR, 0700),
		.name = phase == PHASE_KEPT && record->number > 0
				? text_format("%s~%u", record->id, record->number)
				: text_format("%s%s", record->id, phase_suffixes[phase]),
	};
	return out->dir_fd < 0 ? out->dir_fd : out->name ? 0 : -ENOMEM;
}

static int rename_phase(const struct undo_record *record, enum undo_phase from, enum undo_phase to)
{
	_cleanup_location_ struct record_location old, new = { -1, NULL };

	int r = location_open(record, from, &old);
	if (r >= 0)
		r = location_open(record, to, &new);
	if (r >= 0 && renameat(old.dir_fd, old.name, new.dir_fd, new.name) < 0)
		r = negative_errno();
	return r;
}

/* A half-removed record must never be taken for a whole one, so it is renamed first. */
static int remove_phase(const struct undo_record *record, enum undo_phase phase)
{
	bool incomplete = is_incomplete(phase);
	_cleanup_location_ struct record_location location;

	int r = location_open(record, incomplete ? phase : PHASE_REMOVING, &location);
	if (r >= 0)
		r = subtree_remove(location.dir_fd, location.name, NULL);
	if (r < 0 || incomplete)
		return r;

	r = rename_phase(record, phase, PHASE_REMOVING);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return subtree_remove(location.dir_fd, location.name, NULL);
}

static int flush_names(const struct undo_dir *dir)
{
	_cleanup_close_ int pending_fd = open_directory_at(dir->fd, PENDING_DIR);

	if (pending_fd < 0)
		return pending_fd;
	return fsync(pending_fd) < 0 || fsync(dir->fd) < 0 ? negative_errno() : 0;
}

/* The N of a kept record's name "ID~N", or 0. */
static unsigned number_of_kept(const char *name)
{
	const char *tilde = strchr(name, '~');

	return tilde ? (unsigned)strtoul(tilde + 1, NULL, 10) : 0;
}

/* Gives the sandbox's last record the next number, which frees the plain id for a later one. */
static int number_last_record(const struct undo_dir *dir, const char *id)
{
	_cleanup_strv_ struct strv names = { 0 };
	unsigned highest = 0;

	if (faccessat(dir->fd, id, F_OK, 0) < 0)
		return errno == ENOENT ? 0 : negative_errno();
	int r = list_names_at(dir->fd, ".", &names);
	if (r < 0)
		return r;

	STRV_FOREACH(name, &names) {
		const char *rest = text_after(name, id);

		if (rest && *rest == '~' && number_of_kept(rest) > highest)
			highest = number_of_kept(rest);
	}

	_cleanup_free_ char *numbered = text_format("%s~%u", id, highest + 1);
	if (!numbered)
		return -ENOMEM;
	return renameat(dir->fd, id, dir->fd, numbered) < 0 ? negative_errno() : 0;
}

int undo_record_set_phase(struct undo_record *record, enum undo_phase phase, struct sbx_error *err)
{
	int r = phase == PHASE_KEPT ? number_last_record(record->dir, record->id) : 0;

	if (r >= 0)
		r = rename_phase(record, record->phase, phase);
	if (r >= 0) {
		record->phase = phase;
		record->number = 0;
		r = flush_names(record->dir);
	}
	return r < 0 ? error_errno(err, r, "cannot update the undo record of %s",
				   undo_record_label(record))
		     : 0;
}

int undo_record_remove(struct undo_record *record, struct sbx_error *err)
{
	int r = remove_phase(record, record->phase);

	record->phase = PHASE_REMOVING;
	return r < 0 ? error_errno(err, r, "cannot remove the undo record of %s",
				   undo_record_label(record))
		     : 0;
}

void undo_record_clear(struct undo_record *record)
{
	if (record->id && record->phase == PHASE_DRAFT)
		undo_record_remove(record, NULL);
	journal_clear(&record->journal);
	closep(&record->fd);
	free(record->id);
	free(record->name);
	free(record->plugin);
	free(record->base);
	*record = (struct undo_record)UNDO_RECORD_INIT;
}

static int open_record_directory(struct undo_record *record, bool create)
{
	_cleanup_location_ struct record_location location;
	struct stat status;

	int r = location_open(record, record->phase, &location);
	if (r < 0)
		return r;
	if (create && mkdirat(location.dir_fd, location.name, 0700) < 0)
		return negative_errno();

	record->fd = open_directory_at(location.dir_fd, location.name);
	if (record->fd < 0)
		return record->fd;
	if (fstat(record->fd, &status) < 0)
		return negative_errno();

	record->applied_at_ms = timespec_ms(status.st_mtim);
	return 0;
}

bool undo_record_is_current(const struct undo_record *record)
{
	_cleanup_location_ struct record_location location;
	struct stat named, opened;

	return location_open(record, record->phase, &location) >= 0 &&
	       fstatat(location.dir_fd, location.name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstat(record->fd, &opened) == 0 && named.st_ino == opened.st_ino;
}

bool undo_record_is_superseded(const struct undo_record *record)
{
	return record->number > 0 && faccessat(record->dir->fd, record->id, F_OK, 0) == 0;
}

bool undo_record_is_later(const struct undo_record *a, const struct undo_record *b)
{
	if (!streq(a->id, b->id))
		return a->applied_at_ms > b->applied_at_ms;
	return a->number == 0 || (b->number != 0 && a->number > b->number);
}

static int write_text(const struct undo_record *record, const char *name, const char *text)
{
	return write_file_at(record->fd, name, text, strlen(text), 0600, WRITE_FILE_SYNC);
}

static int write_sandbox(struct undo_record *record, const struct sbx_sandbox *sandbox)
{
	const struct policy *policy = sandbox->spec.policy;
	_cleanup_free_ char *text = NULL, *description = NULL;

	record->base_identity = directory_identity(policy->base);
	_cleanup_json_ json_t *header = json_pack(
		"{s:i, s:o, s:o, s:o, s:I}", "version", FORMAT_VERSION, "name",
		json_bytes(sandbox->spec.name), "plugin", json_bytes(policy->plugin), "base",
		json_bytes(policy->base), "base_identity", (json_int_t)record->base_identity);
	if (text_replace(&record->base, policy->base) < 0 || json_to_text(header, &text, NULL) < 0)
		return -ENOMEM;

	int r = sandbox_description_text(sandbox, &description, NULL);
	if (r >= 0)
		r = write_text(record, SANDBOX_DESCRIPTION, description);
	return r < 0 ? r : write_text(record, HEADER_FILE, text);
}

int undo_record_create(const struct undo_dir *dir, const struct sbx_sandbox *sandbox,
		       struct undo_record *out, struct sbx_error *err)
{
	out->dir = dir;
	out->phase = PHASE_DRAFT;
	out->id = strdup(sandbox->spec.id);
	if (!out->id)
		return error_oom(err);

	int r = remove_phase(out, PHASE_DRAFT);
	if (r >= 0)
		r = open_record_directory(out, true);
	out->journal.copies.dir_fd = out->fd;
	if (r >= 0)
		r = write_sandbox(out, sandbox);
	return r < 0 ? error_errno(err, r, "cannot start an undo record in '%s'",
				   dir->sbx->state_dir)
		     : 0;
}

int undo_record_set_sandbox(struct undo_record *record, const struct sbx_sandbox *sandbox,
			    struct sbx_error *err)
{
	int fd = record->fd;
	struct stat status;

	/* The directory's time must stay that of the apply. */
	int r = fstat(fd, &status) < 0 ? negative_errno() : write_sandbox(record, sandbox);
	if (r >= 0 && (futimens(fd, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0 ||
		       fsync(fd) < 0))
		r = negative_errno();
	return r < 0 ? error_errno(err, r, "cannot update the undo record of %s",
				   undo_record_label(record))
		     : 0;
}

static int unreadable(const struct undo_record *record, int code, struct sbx_error *err)
{
	if (code == -EBADMSG)
		return error_set(err, code, "the undo record of %s is damaged",
				 undo_record_label(record));
	return error_errno(err, code, "cannot read the undo record of %s",
			   undo_record_label(record));
}

int undo_record_read_header(struct undo_record *record, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = read_file_at(record->fd, HEADER_FILE, HEADER_SIZE_LIMIT, &text);
	if (r < 0)
		return unreadable(record, r, err);

	_cleanup_json_ json_t *header = json_loadb(text.data, text.size, 0, NULL);
	json_int_t version = json_integer_value(json_object_get(header, "version"));
	if (version > FORMAT_VERSION)
		return error_set(err, -EPROTONOSUPPORT,
				 "the undo record of %s is from a newer sbx: use that one",
				 undo_record_label(record));

	record->base_identity =
		(uint32_t)json_integer_value(json_object_get(header, "base_identity"));
	r = json_read_bytes(json_object_get(header, "name"), &record->name);
	if (r >= 0)
		r = json_read_bytes(json_object_get(header, "plugin"), &record->plugin);
	if (r >= 0)
		r = json_read_bytes(json_object_get(header, "base"), &record->base);
	if (r >= 0 && (version < 1 || !record->plugin || !record->base || *record->base != '/'))
		r = -EBADMSG;
	return r < 0 ? unreadable(record, r, err) : 0;
}

int undo_record_read_description(const struct undo_record *record, char **ret,
				 struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = read_file_at(record->fd, SANDBOX_DESCRIPTION, SIZE_MAX, &text);
	if (r < 0 && r != -ENOENT)
		return unreadable(record, r, err);
	*ret = r < 0 ? NULL : TAKE_PTR(text.data);
	return 0;
}

int undo_record_read_journal(struct undo_record *record, struct sbx_error *err)
{
	int r = journal_load(&record->journal, record->fd);

	return r < 0 ? unreadable(record, r, err) : 0;
}

int undo_dir_for_each(const struct undo_dir *dir, bool kept, undo_record_fn *each, void *data,
		      struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = list_names_at(dir->fd, kept ? "." : PENDING_DIR, &names);
	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot list the undo records");

	STRV_FOREACH(name, &names) {
		_cleanup_undo_record_ struct undo_record record = UNDO_RECORD_INIT;

		record.dir = dir;
		record.phase = kept ? PHASE_KEPT : phase_of_pending(name);
		if (*name == '.' || (record.phase == PHASE_KEPT) != kept ||
		    is_incomplete(record.phase))
			continue;

		record.number = number_of_kept(name);
		record.id =
			strndup(name, strcspn(name, "~") - strlen(phase_suffixes[record.phase]));
		r = record.id ? open_record_directory(&record, false) : -ENOMEM;
		if (r == -ENOENT || r == -ENOTDIR || r == -ELOOP)
			continue;
		r = r < 0 ? error_errno(err, r, "cannot open the undo record '%s'", name)
			  : each(&record, data, err);
		if (r < 0)
			return r;
	}
	return 0;
}

bool undo_record_is_expired(const struct undo_record *record)
{
	return wall_ms() > record->applied_at_ms + RECORD_LIFETIME_MS;
}
