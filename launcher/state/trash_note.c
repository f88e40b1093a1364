/* The note that says what a sandbox in the trash holds: its JSON, and its words for a person. */
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "launcher/state/trash.h"

enum {
	NOTE_VERSION = 1,
	NOTE_MAX_SIZE = 16 << 20,
	MAX_PATHS_STORED = 100,
	MAX_PATHS_SHOWN = 8,
};

void trash_note_clear(struct trash_note *note)
{
	free(note->name);
	free(note->config_path);
	strv_clear(&note->changes);
	strv_clear(&note->ignored);
	*note = (struct trash_note){ 0 };
}

int trash_note_start(const struct sbx_sandbox *sandbox, struct trash_note *note,
		     struct sbx_error *err)
{
	note->trashed_at_ms = wall_ms();
	if ((sandbox->spec.name && text_replace(&note->name, sandbox->spec.name) < 0) ||
	    text_replace(&note->config_path, sandbox->spec.policy->config_path) < 0)
		return error_oom(err);
	return 0;
}

static json_t *first_paths(const struct strv *paths)
{
	_cleanup_strv_ struct strv first = { 0 };

	for (size_t i = 0; i < paths->count && i < MAX_PATHS_STORED; i++)
		strv_add(&first, paths->items[i]);
	return first.failed ? NULL : json_bytes_list(&first);
}

int trash_note_write(int dir_fd, const struct trash_note *note, struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;
	_cleanup_json_ json_t *json = json_pack(
		"{si ss? so sI si so so sI sI sb sb}", "version", NOTE_VERSION, "name", note->name,
		"config", json_bytes(note->config_path), "trashed_at_ms",
		(json_int_t)note->trashed_at_ms, "work", (int)note->work, "changes",
		first_paths(&note->changes), "ignored", first_paths(&note->ignored), "ignored_hash",
		(json_int_t)note->ignored_hash, "bytes", (json_int_t)note->bytes, "trimmed",
		note->trimmed, "discarded", note->discarded);

	int r = json_to_text(json, &text, err);
	if (r < 0)
		return r;

	/* A note that a power cut damages counts as work, so only an outdated one is a danger. */
	r = write_file_at(dir_fd, SANDBOX_TRASH_NOTE, text, strlen(text), 0600,
			  note->work ? WRITE_FILE_SYNC : 0);
	return r < 0 ? error_errno(err, r, "cannot write " SANDBOX_TRASH_NOTE) : 0;
}

int trash_note_read(int dir_fd, struct trash_note *out)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	json_int_t trashed_at, hash, bytes;
	int version, work, trimmed;

	int r = read_file_at(dir_fd, SANDBOX_TRASH_NOTE, NOTE_MAX_SIZE, &text);
	if (r < 0)
		return r;

	errno = 0;
	_cleanup_json_ json_t *json = json_loadb(text.data ? text.data : "", text.size, 0, NULL);
	if (json_unpack(json, "{si sI si sI sI sb}", "version", &version, "trashed_at_ms",
			&trashed_at, "work", &work, "ignored_hash", &hash, "bytes", &bytes,
			"trimmed", &trimmed) < 0)
		return errno == ENOMEM ? -ENOMEM : -EBADMSG;
	if (version != NOTE_VERSION || trashed_at < 0 || bytes < 0)
		return -EBADMSG;

	*out = (struct trash_note){
		.trashed_at_ms = (uint64_t)trashed_at,
		.work = (unsigned)work,
		.ignored_hash = (uint32_t)hash,
		.bytes = (uint64_t)bytes,
		.discarded = json_is_true(json_object_get(json, "discarded")),
		.trimmed = trimmed,
	};
	r = json_read_bytes(json_object_get(json, "name"), &out->name);
	if (r >= 0)
		r = json_read_bytes(json_object_get(json, "config"), &out->config_path);
	if (r >= 0)
		r = json_read_bytes_list(json_object_get(json, "changes"), &out->changes);
	return r < 0 ? r : json_read_bytes_list(json_object_get(json, "ignored"), &out->ignored);
}

static void append_part(struct buffer *out, const char *what, const struct strv *paths)
{
	buffer_printf(out, "%s%s", out->size > 0 ? " and " : "", what);
	for (size_t i = 0; i < paths->count && i < MAX_PATHS_SHOWN; i++) {
		buffer_append_string(out, i == 0 ? " (" : ", ");
		text_append_quoted(out, paths->items[i]);
	}
	if (paths->count > 0)
		buffer_append_string(out, paths->count > MAX_PATHS_SHOWN ? ", ...)" : ")");
}

char *trash_note_describe(const struct trash_note *note)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	if (note->work & SBX_WORK_CHANGES)
		append_part(&text, "changes", &note->changes);
	if (note->work & SBX_WORK_COMMITS)
		append_part(&text, "commits, stashes or staged files", &(struct strv){ 0 });
	if (note->ignored.count > 0)
		append_part(&text, "ignored output", &note->ignored);
	if (text.size == 0)
		buffer_append_string(&text, "no work");
	return text.failed ? NULL : buffer_take(&text);
}
