/* A file's id is its digest, and a hunk's is that, a dot and its index. */
#include "tools/operations/hunks.h"

#include <sys/stat.h>

#include "common/text.h"

enum {
	MAX_LISTED_SIZE = 32 << 20,
};

static int open_review(const struct call *call, const char *checkpoint,
		       const char *const *pathspecs, unsigned flags, struct sbx_review **ret,
		       struct sbx_error *err)
{
	return sbx_review_open(call->sandbox, SBX_NO_CHECKPOINT, call_checkpoint(call, checkpoint),
			       pathspecs, (flags & SBX_CHANGE_IGNORED) | SBX_DIFF_RENAMES, ret,
			       err);
}

/* Adds the size of its text to *@total. */
static json_t *hunk_to_json(const struct sbx_review *review, size_t file, size_t index,
			    size_t *total)
{
	const struct sbx_hunk *hunk = sbx_review_hunk(review, file, index);
	const char *digest = sbx_review_digest(review, file);
	_cleanup_buffer_ struct buffer text = { 0 };

	for (size_t i = 0; i < hunk->count && text.size <= MAX_LISTED_SIZE; i++) {
		const struct sbx_line *line = sbx_review_line(review, file, hunk->first + i);

		buffer_printf(&text, "%c", (char)line->kind);
		buffer_append(&text, line->text, line->size);
		buffer_append_string(&text,
				     line->no_newline ? "\n\\ No newline at end of file\n" : "\n");
	}
	*total += text.size + JSON_VALUE_BYTES;
	return text.failed ? NULL
			   : json_pack("{s:o, s:o, s:o}", "id",
				       digest ? json_sprintf("%s.%zu", digest, index) : json_null(),
				       "header", json_text(hunk->header), "text",
				       json_text_sized(text.data, text.size));
}

static json_t *file_to_json(const struct sbx_review *review, size_t file, size_t *total)
{
	const struct sbx_file *info = sbx_review_file(review, file);
	const char status[] = { (char)info->kind, '\0' };
	_cleanup_json_ json_t *hunks = json_array();

	for (size_t i = 0; *total <= MAX_LISTED_SIZE && sbx_review_hunk(review, file, i); i++)
		if (json_array_append_new(hunks, hunk_to_json(review, file, i, total)) < 0)
			return NULL;
	return json_pack("{s:s?, s:s, s:o, s:o, s:b, s:s?, s:O}", "id",
			 sbx_review_digest(review, file), "status", status, "path",
			 json_text(info->path), "old_path", json_text(info->old_path), "executable",
			 S_ISREG(info->new_mode) && (info->new_mode & S_IXUSR), "run_by",
			 info->run_by, "hunks", hunks);
}

int hunks_list(struct call *call, const char *const *pathspecs, unsigned flags,
	       struct sbx_error *err)
{
	_cleanup_(sbx_review_freep) struct sbx_review *review = NULL;
	_cleanup_json_ json_t *files = json_array();
	size_t total = 0;

	int r = open_review(call, "until", pathspecs, flags, &review, err);
	for (size_t i = 0; r >= 0 && i < sbx_review_count(review); i++) {
		r = sbx_review_load(review, i, err);
		if (r >= 0 && json_array_append_new(files, file_to_json(review, i, &total)) < 0)
			return error_oom(err);
		if (total > MAX_LISTED_SIZE)
			return error_set(err, -E2BIG,
					 "the hunks are over 32M; narrow them with 'pathspec'");
		sbx_review_unload(review, i);
	}
	if (r < 0)
		return r;
	return call_return(call,
			   json_pack("{s:O, s:I}", "files", files, "ignored",
				     (json_int_t)sbx_changes_ignored(sbx_review_left_out(review))),
			   err);
}

/* Chooses those of the ids @wanted that belong to the loaded @file, and takes them out. */
static int choose_in_file(struct sbx_review *review, size_t file, json_t *wanted)
{
	const char *digest = sbx_review_digest(review, file);
	const struct sbx_hunk *hunk;

	if (digest && json_object_del(wanted, digest) == 0)
		sbx_review_choose_file(review, file, true);
	for (size_t i = 0; digest && (hunk = sbx_review_hunk(review, file, i)); i++) {
		_cleanup_free_ char *id = text_format("%s.%zu", digest, i);

		if (!id)
			return -ENOMEM;
		if (json_object_del(wanted, id) == 0)
			sbx_review_choose_lines(review, file, hunk->first, hunk->count, true);
	}
	sbx_review_unload(review, file);
	return 0;
}

static int choose(const struct call *call, struct sbx_review *review, struct sbx_error *err)
{
	_cleanup_json_ json_t *wanted = json_object();
	_cleanup_strv_ struct strv ids = { 0 };

	int r = field_text_list(call->arguments, "hunks", &ids, err);
	STRV_FOREACH(id, &ids)
		if (json_object_set_new(wanted, id, json_true()) < 0)
			return error_oom(err);
	for (size_t i = 0; r >= 0 && json_object_size(wanted) > 0 && i < sbx_review_count(review);
	     i++) {
		r = sbx_review_load(review, i, err);
		if (r >= 0 && choose_in_file(review, i, wanted) < 0)
			return error_oom(err);
	}
	if (r < 0 || json_object_size(wanted) == 0)
		return r;
	return error_set(err, -EBUSY,
			 "nothing was done: no hunk has the id '%s'; its file may have changed, so "
			 "list the hunks again",
			 json_object_iter_key(json_object_iter(wanted)));
}

int hunks_apply(struct call *call, const char *const *pathspecs, unsigned flags,
		struct sbx_error *err)
{
	_cleanup_(sbx_review_freep) struct sbx_review *review = NULL;

	int r = open_review(call, "checkpoint", pathspecs, flags, &review, err);
	if (r >= 0)
		r = choose(call, review, err);
	return r < 0 ? r
		     : sbx_review_apply(review, flags & (SBX_APPLY_DRY_RUN | SBX_APPLY_MARKERS),
					&call->changes, err);
}

int hunks_drop(struct call *call, const char *const *pathspecs, unsigned flags,
	       struct sbx_error *err)
{
	_cleanup_(sbx_review_freep) struct sbx_review *review = NULL;

	int r = open_review(call, "checkpoint", pathspecs, flags, &review, err);
	if (r >= 0)
		r = choose(call, review, err);
	return r < 0 ? r : sbx_review_drop(review, &call->changes, err);
}
