/* Notes: what a caller keeps with a sandbox. Each is a file in the sandbox's directory. */
#include <fcntl.h>

#include "common/file.h"
#include "common/json.h"
#include "common/name.h"
#include "common/text.h"
#include "launcher/state/ids.h"
#include "launcher/state/sandbox.h"

#define NOTE_FILE "note-%s.json"

enum {
	NOTE_MAX_KIB = 64,
};

int sbx_note_set(struct sbx_sandbox *sandbox, const char *name, const char *json,
		 struct sbx_error *err)
{
	_cleanup_free_ char *file = text_format(NOTE_FILE, name);
	_cleanup_json_ json_t *checked = NULL;

	int r = file ? name_check(name, err) : error_oom(err);
	if (r < 0)
		return r;
	if (strlen(json) > NOTE_MAX_KIB << 10)
		return error_set(err, -E2BIG,
				 "a sandbox keeps at most %d KiB of metadata; give less",
				 NOTE_MAX_KIB);
	checked = json_loads(json, 0, NULL);
	if (!json_is_object(checked))
		return error_set(err, -EINVAL, "a note must be a JSON object");

	r = write_file_at(sandbox->dir_fd, file, json, strlen(json), 0600, 0);
	if (r == -ENOENT)
		return error_sandbox_gone(sandbox, err);
	return r < 0 ? error_errno(err, r, "cannot write '%s/%s'", sandbox->spec.dir, file) : 0;
}

/* *@ret is null if there is none, or only what a power failure left of one. */
static int read_note(int dir_fd, const char *name, json_t **ret, struct sbx_error *err)
{
	_cleanup_free_ char *file = text_format(NOTE_FILE, name);
	_cleanup_buffer_ struct buffer text = { 0 };
	json_error_t error = { 0 };

	int r = file ? read_file_at(dir_fd, file, NOTE_MAX_KIB << 10, &text) : -ENOMEM;
	if (r < 0 && r != -ENOENT && r != -E2BIG)
		return error_errno(err, r, "cannot read the note '%s'", name);

	json_t *note = r < 0 ? json_null() : json_loadb(text.data ?: "", text.size, 0, &error);
	if (!note && json_error_code(&error) == json_error_out_of_memory)
		return error_oom(err);
	*ret = note ?: json_null();
	return 0;
}

int sbx_note(struct sbx_sandbox *sandbox, const char *name, char **ret_json, struct sbx_error *err)
{
	_cleanup_json_ json_t *note = NULL;

	int r = name_check(name, err);
	if (r >= 0)
		r = read_note(sandbox->dir_fd, name, &note, err);
	if (r >= 0 && json_is_null(note))
		return error_set(err, -ENOENT, "sandbox %s has no note '%s'",
				 sandbox_label(&sandbox->spec), name);
	return r < 0 ? r : json_to_text(note, ret_json, err);
}

static int collect(struct sbx *sbx, const char *id, const char *name, json_t *notes,
		   struct sbx_error *err)
{
	_cleanup_close_ int dir_fd = open_directory_at(sbx->sandboxes_fd, id);
	json_t *note;

	if (dir_fd < 0 && dir_fd != -ENOENT && dir_fd != -ENOTDIR && dir_fd != -EACCES)
		return error_errno(err, dir_fd, "cannot open sandbox %s", id);
	if (dir_fd < 0 || sandbox_is_gone(dir_fd))
		return 0;

	int r = read_note(dir_fd, name, &note, err);
	if (r < 0 || json_is_null(note))
		return r;
	return json_object_set_new(notes, id, note) < 0 ? error_oom(err) : 0;
}

int sbx_notes(struct sbx *sbx, const char *name, char **ret_json, struct sbx_error *err)
{
	_cleanup_json_ json_t *notes = json_object();
	_cleanup_strv_ struct strv ids = { 0 };

	int r = name_check(name, err);
	if (r >= 0 && (r = list_names_at(sbx->sandboxes_fd, ".", &ids)) < 0)
		return error_errno(err, r, "cannot list '%s/" STATE_SANDBOXES "'", sbx->state_dir);

	STRV_FOREACH(id, &ids)
		if (r >= 0 && sandbox_id_is_valid(id) && sandbox_id_has_plugin(id, sbx->plugin))
			r = collect(sbx, id, name, notes, err);
	return r < 0 ? r : json_to_text(notes, ret_json, err);
}
