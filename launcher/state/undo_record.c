#include "launcher/state/undo_record.h"

#include <stdio.h>
#include <sys/file.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"

#define UNDO_DIR "undo"
/* It exists only while it holds something, which makes the check for a crash one call. */
#define PENDING_DIR ".pending"
#define HEADER_FILE "apply.json"

enum {
	FORMAT_VERSION = 1,
	HEADER_SIZE_LIMIT = 1 << 20,
	RECORD_LIFETIME_MS = 24 * 60 * 60 * 1000,
};

static const char *const phase_suffixes[] = {
	[RECORD_DRAFT] = ".draft", [RECORD_APPLYING] = ".applying", [RECORD_APPLIED] = ".applied",
	[RECORD_KEPT] = "",	   [RECORD_UNDOING] = ".undoing",   [RECORD_UNDONE] = ".undone",
	[RECORD_TRASH] = ".trash",
};

bool records_any_pending(const struct sbx *sbx)
{
	return faccessat(sbx->state_fd, UNDO_DIR "/" PENDING_DIR, F_OK, 0) == 0;
}

int records_open(struct sbx *sbx, bool wait, struct undo_records *out, struct sbx_error *err)
{
	_cleanup_close_ int fd = wait ? ensure_directory_at(sbx->state_fd, UNDO_DIR, 0700)
				      : open_directory_at(sbx->state_fd, UNDO_DIR);
	int r = fd;

	while (r >= 0 && flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0)
		if (errno != EINTR)
			r = errno == EWOULDBLOCK ? -EBUSY : negative_errno();
	if (r < 0)
		return error_errno(err, r, "cannot open '%s/" UNDO_DIR "'", sbx->state_dir);

	*out = (struct undo_records){ sbx, take_fd(&fd) };
	return 0;
}

void records_close(struct undo_records *records)
{
	if (records->fd < 0)
		return;
	unlinkat(records->fd, PENDING_DIR, AT_REMOVEDIR);
	/* A child that the host forked meanwhile would keep the lock past the close. */
	flock(records->fd, LOCK_UN);
	closep(&records->fd);
}

/* Where a record in one phase stands. */
struct place {
	int dir_fd;
	char *name;
};

static void place_clear(struct place *place)
{
	closep(&place->dir_fd);
	free(place->name);
}

#define _cleanup_place_ _cleanup_(place_clear)

static int place_open(const struct undo_record *record, enum record_phase phase, struct place *out)
{
	*out = (struct place){
		.dir_fd = ensure_directory_at(record->records->fd,
					      phase == RECORD_KEPT ? "." : PENDING_DIR, 0700),
		.name = text_format("%s%s", record->id, phase_suffixes[phase]),
	};
	return out->dir_fd < 0 ? out->dir_fd : out->name ? 0 : -ENOMEM;
}

static int rename_phase(const struct undo_record *record, enum record_phase from,
			enum record_phase to)
{
	_cleanup_place_ struct place old, new = { -1, NULL };

	int r = place_open(record, from, &old);
	if (r >= 0)
		r = place_open(record, to, &new);
	if (r >= 0 && renameat(old.dir_fd, old.name, new.dir_fd, new.name) < 0)
		r = negative_errno();
	return r;
}

/* A half-removed record must never be taken for a whole one, so it is renamed first. */
static int remove_phase(const struct undo_record *record, enum record_phase phase)
{
	bool harmless = phase == RECORD_DRAFT || phase == RECORD_TRASH;
	_cleanup_place_ struct place place;

	int r = place_open(record, harmless ? phase : RECORD_TRASH, &place);
	if (r >= 0)
		r = subtree_remove(place.dir_fd, place.name, NULL);
	if (r < 0 || harmless)
		return r;

	r = rename_phase(record, phase, RECORD_TRASH);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return subtree_remove(place.dir_fd, place.name, NULL);
}

static int flush_names(const struct undo_records *records)
{
	_cleanup_close_ int pending_fd = open_directory_at(records->fd, PENDING_DIR);

	if (pending_fd < 0)
		return pending_fd;
	return fsync(pending_fd) < 0 || fsync(records->fd) < 0 ? negative_errno() : 0;
}

int record_move(struct undo_record *record, enum record_phase phase, struct sbx_error *err)
{
	int r = phase == RECORD_KEPT ? remove_phase(record, RECORD_KEPT) : 0;

	if (r >= 0)
		r = rename_phase(record, record->phase, phase);
	if (r >= 0) {
		record->phase = phase;
		r = flush_names(record->records);
	}
	return r < 0 ? error_errno(err, r, "cannot update the undo record of %s", record->id) : 0;
}

int record_remove(struct undo_record *record, struct sbx_error *err)
{
	int r = remove_phase(record, record->phase);

	record->phase = RECORD_TRASH;
	return r < 0 ? error_errno(err, r, "cannot remove the undo record of %s", record->id) : 0;
}

void record_clear(struct undo_record *record)
{
	if (record->id && record->phase == RECORD_DRAFT)
		record_remove(record, NULL);
	journal_clear(&record->journal);
	free(record->id);
	free(record->name);
	free(record->plugin);
	free(record->base);
	*record = (struct undo_record)RECORD_INIT;
}

static int open_record_directory(struct undo_record *record, bool create)
{
	_cleanup_place_ struct place place;
	struct stat status;

	int r = place_open(record, record->phase, &place);
	if (r < 0)
		return r;
	if (create && mkdirat(place.dir_fd, place.name, 0700) < 0)
		return negative_errno();

	record->journal.dir_fd = open_directory_at(place.dir_fd, place.name);
	if (record->journal.dir_fd < 0)
		return record->journal.dir_fd;
	if (fstat(record->journal.dir_fd, &status) < 0)
		return negative_errno();

	record->applied_at_ms = timespec_ms(status.st_mtim);
	return 0;
}

int record_create(const struct undo_records *records, const struct sbx_sandbox *sandbox,
		  struct undo_record *out, struct sbx_error *err)
{
	const struct policy *policy = sandbox->spec.policy;
	_cleanup_free_ char *text = NULL;
	_cleanup_json_ json_t *header =
		json_pack("{s:i, s:o, s:o, s:o}", "version", FORMAT_VERSION, "name",
			  json_bytes(sandbox->name), "plugin", json_bytes(policy->plugin), "base",
			  json_bytes(policy->base));

	out->records = records;
	out->phase = RECORD_DRAFT;
	out->id = strdup(sandbox->spec.id);
	out->base = strdup(policy->base);
	if (!out->id || !out->base || json_to_text(header, &text, NULL) < 0)
		return error_oom(err);

	int r = open_record_directory(out, true);
	if (r >= 0)
		r = write_file_at(out->journal.dir_fd, HEADER_FILE, text, strlen(text), 0600,
				  WRITE_FILE_SYNC);
	return r < 0 ? error_errno(err, r, "cannot start an undo record in '%s'",
				   records->sbx->state_dir)
		     : 0;
}

static int unreadable(const struct undo_record *record, int code, struct sbx_error *err)
{
	if (code == -EBADMSG)
		return error_set(err, code, "the undo record of %s is damaged", record->id);
	return error_errno(err, code, "cannot read the undo record of %s", record->id);
}

int record_read(struct undo_record *record, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = read_file_at(record->journal.dir_fd, HEADER_FILE, HEADER_SIZE_LIMIT, &text);
	if (r < 0)
		return unreadable(record, r, err);

	_cleanup_json_ json_t *header = json_loadb(text.data, text.size, 0, NULL);
	json_int_t version = json_integer_value(json_object_get(header, "version"));
	if (version > FORMAT_VERSION)
		return error_set(err, -EPROTONOSUPPORT,
				 "the undo record of %s is from a newer sbx: use that one",
				 record->id);

	r = json_read_bytes(json_object_get(header, "name"), &record->name);
	if (r >= 0)
		r = json_read_bytes(json_object_get(header, "plugin"), &record->plugin);
	if (r >= 0)
		r = json_read_bytes(json_object_get(header, "base"), &record->base);
	if (r >= 0 && (version < 1 || !record->plugin || !record->base || *record->base != '/'))
		r = -EBADMSG;
	return r < 0 ? unreadable(record, r, err) : 0;
}

int record_read_journal(struct undo_record *record, struct sbx_error *err)
{
	int r = journal_load(&record->journal);

	return r < 0 ? unreadable(record, r, err) : 0;
}

/* RECORD_KEPT for a name that tells no other phase. */
static enum record_phase phase_of_pending(const char *name)
{
	for (size_t phase = 0; phase < ARRAY_SIZE(phase_suffixes); phase++)
		if (phase != RECORD_KEPT && text_ends_with(name, phase_suffixes[phase]))
			return (enum record_phase)phase;
	return RECORD_KEPT;
}

int records_for_each(const struct undo_records *records, bool at_rest, record_fn *each, void *data,
		     struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = list_names_at(records->fd, at_rest ? "." : PENDING_DIR, &names);
	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot list the undo records");

	STRV_FOREACH(name, &names) {
		_cleanup_record_ struct undo_record record = RECORD_INIT;

		record.records = records;
		record.phase = at_rest ? RECORD_KEPT : phase_of_pending(name);
		if (*name == '.' || (record.phase == RECORD_KEPT) != at_rest)
			continue;

		record.id = strndup(name, strlen(name) - strlen(phase_suffixes[record.phase]));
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

bool record_is_expired(const struct undo_record *record)
{
	return wall_ms() > record->applied_at_ms + RECORD_LIFETIME_MS;
}
