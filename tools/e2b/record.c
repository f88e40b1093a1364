/* The stored form is in docs/format.md. */
#include "tools/e2b/record.h"

#include "common/text.h"
#include "tools/cli/handles.h"

bool record_parse(json_t *note, struct record *out)
{
	int paused, auto_pause, auto_resume;
	struct record record = { 0 };

	/* clang-format off */
	if (json_unpack(note, "{s:s, s:s, s:o, s:I, s:I, s:I, s:I, s:I, s:b, s:b, s:b}",
			"token", &record.token, "template", &record.template,
			"metadata", &record.metadata, "started_at_ms", &record.started_ms,
			"ends_at_ms", &record.end_ms, "timeout_ms", &record.timeout_ms,
			"memory_mib", &record.size.memory_mib, "disk_mib", &record.size.disk_mib,
			"paused", &paused, "auto_pause", &auto_pause,
			"auto_resume", &auto_resume) < 0)
		return false;
	/* clang-format on */
	if (!json_is_object(record.metadata) || record.started_ms < 0 || record.end_ms < 0 ||
	    record.timeout_ms < 0 || record.timeout_ms > INT64_MAX / 2)
		return false;

	record.source = json_incref(note);
	record.auto_pause = auto_pause;
	record.auto_resume = auto_resume;
	record.paused = paused;
	record_clear(out);
	*out = record;
	return true;
}

int record_load(struct sbx_sandbox *sandbox, struct record *out, struct sbx_error *err)
{
	_cleanup_json_ json_t *note = NULL;
	char *text;

	int r = sbx_note(sandbox, RECORD_NOTE, &text, err);
	if (r < 0 && r != -ENOENT)
		return r;
	if (r >= 0 && !(note = json_from_report(text)))
		return error_oom(err);
	if (!record_parse(note, out))
		return error_set(err, -ENOENT, "sandbox %s was not made through E2B's API",
				 sbx_sandbox_id(sandbox));
	return 0;
}

int record_save(struct sbx_sandbox *sandbox, const struct record *record, struct sbx_error *err)
{
	/* clang-format off */
	json_t *note = json_pack("{s:s, s:s, s:O, s:I, s:I, s:I, s:I, s:I, s:b, s:b, s:b}",
		"token", record->token, "template", record->template,
		"metadata", record->metadata, "started_at_ms", record->started_ms,
		"ends_at_ms", record->end_ms, "timeout_ms", record->timeout_ms,
		"memory_mib", record->size.memory_mib, "disk_mib", record->size.disk_mib,
		"paused", record->paused, "auto_pause", record->auto_pause,
		"auto_resume", record->auto_resume);
	/* clang-format on */

	return note_save(sandbox, RECORD_NOTE, note, err);
}

void record_clear(struct record *record)
{
	json_decref(record->source);
	*record = (struct record){ 0 };
}

int sandbox_open_exactly(struct sbx *sbx, const char *id, struct sbx_sandbox **ret,
			 struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;

	/* The library's messages would tell a stranger of the ids that a prefix matches. */
	int r = sbx_find(sbx, id, &sandbox, err);
	if (r == -ENOENT || r == -EINVAL || (r >= 0 && !streq(sbx_sandbox_id(sandbox), id)))
		return error_set(err, -ENOENT, "there is no sandbox '%.200s'", id);
	if (r >= 0)
		*ret = TAKE_PTR(sandbox);
	return r;
}

int note_save(struct sbx_sandbox *sandbox, const char *name, json_t *note, struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;

	int r = json_to_text(note, &text, err);
	json_decref(note);
	return r < 0 ? r : sbx_note_set(sandbox, name, text, err);
}

int notes_load(struct sbx *sbx, const char *name, json_t **ret, struct sbx_error *err)
{
	char *text;

	int r = sbx_notes(sbx, name, &text, err);
	if (r < 0)
		return r;
	return (*ret = json_from_report(text)) ? 0 : error_oom(err);
}
