#include "fs/change/shown.h"

#include "common/file.h"
#include "common/text.h"
#include "fs/change/content.h"

#define SHOWN_FILE "shown.json"

void shown_clear(struct shown *shown)
{
	json_decref(shown->digests);
	json_decref(shown->scopes);
	*shown = (struct shown){ 0 };
}

int shown_init(struct shown *out, struct sbx_error *err)
{
	*out = (struct shown){ .digests = json_object(), .scopes = json_array() };
	return out->digests && out->scopes ? 0 : error_oom(err);
}

int shown_load(struct shown *shown, int dir_fd, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = read_file_at(dir_fd, SHOWN_FILE, SIZE_MAX, &text);
	if (r == -ENOENT)
		return 0;

	_cleanup_json_ json_t *json = r < 0 ? NULL : json_loadb(text.data, text.size, 0, NULL);
	if (json_object_update(shown->digests, json_object_get(json, "digests")) < 0 ||
	    json_array_extend(shown->scopes, json_object_get(json, "scopes")) < 0)
		return error_errno(
			err, r < 0 ? r : -EBADMSG,
			"cannot read what diff last showed (a whole `diff` replaces it)");
	shown->by_running = json_is_true(json_object_get(json, "by_running"));
	return 0;
}

int shown_save(const struct shown *shown, int dir_fd, struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;
	_cleanup_json_ json_t *json =
		json_pack("{s:O,s:O,s:b}", "digests", shown->digests, "scopes", shown->scopes,
			  "by_running", shown->by_running);

	int r = json_to_text(json, &text, err);
	if (r < 0)
		return r;
	r = write_file_at(dir_fd, SHOWN_FILE, text, strlen(text), 0600, 0);
	return r < 0 ? error_errno(err, r, "cannot record what diff showed") : 0;
}

static int forget(struct shown *shown, const struct pathspec *pathspec)
{
	const char *key;
	json_t *entry;
	void *next;

	json_object_foreach_safe(shown->digests, next, key, entry) {
		_cleanup_free_ char *path = NULL;

		int r = json_read_bytes(json_array_get(entry, 1), &path);
		if (r < 0)
			return r;
		if (!path || pathspec_match(pathspec, path))
			json_object_del(shown->digests, key);
	}
	return 0;
}

int shown_cover(struct shown *shown, const char *const *pathspecs,
		const struct change_selection *selection, struct sbx_error *err)
{
	_cleanup_strv_ struct strv specs = { 0 };

	int r = forget(shown, selection->pathspec);
	if (r < 0)
		return error_errno(err, r, "cannot read what diff last showed");
	for (; pathspecs && *pathspecs; pathspecs++)
		if (strv_add(&specs, *pathspecs) < 0)
			return error_oom(err);

	_cleanup_json_ json_t *scope = json_pack("{s:o,s:b}", "pathspecs", json_bytes_list(&specs),
						 "ignored", selection->with_ignored);
	for (size_t i = 0; i < json_array_size(shown->scopes); i++)
		if (json_equal(json_array_get(shown->scopes, i), scope))
			return 0;
	return json_array_append(shown->scopes, scope) < 0 ? error_oom(err) : 0;
}

static int digest_of(const struct file_version *version, char **ret, struct sbx_error *err)
{
	char id[REVISION_ID_SIZE + 1];
	const struct git_module *git;

	int r = git_module_load(&git, err);
	if (r >= 0)
		r = git->hash(version, id, err);
	if (r < 0)
		return r;
	*ret = text_format("%o %s", (unsigned)mode_tracked_bits(version->mode), id);
	return *ret ? 0 : error_oom(err);
}

/* 1 if a reader of the earlier diffs knows @before, or there was no earlier diff. */
static int was_shown(const struct shown *shown, const char *key, const struct file_version *before,
		     struct sbx_error *err)
{
	const char *expected =
		json_string_value(json_array_get(json_object_get(shown->digests, key), 0));
	_cleanup_free_ char *digest = NULL;

	if (!expected)
		return before->mode == 0 || json_array_size(shown->scopes) == 0;

	int r = digest_of(before, &digest, err);
	return r < 0 ? r : streq(digest, expected);
}

static int record(struct shown *shown, const char *path, const struct file_version *version,
		  struct sbx_error *err)
{
	_cleanup_free_ char *key = text_quote(path), *digest = NULL;

	int r = key ? digest_of(version, &digest, err) : error_oom(err);
	if (r >= 0 && json_object_set_new(shown->digests, key,
					  json_pack("[s,o]", digest, json_bytes(path))) < 0)
		return error_oom(err);
	return r;
}

int shown_add(struct shown *shown, const struct file_change *change, struct sbx_error *err)
{
	_cleanup_free_ char *key = text_quote(change->old_path ? change->old_path : change->path);
	if (!key)
		return error_oom(err);

	int r = shown->is_step ? was_shown(shown, key, &change->before, err) : 1;
	if (r <= 0)
		return r;

	r = change->old_path ? record(shown, change->old_path, &(struct file_version){ 0 }, err)
			     : 0;
	return r < 0 ? r : record(shown, change->path, &change->after, err);
}

/* Sets the flag in @covered of each change that the diff @scope would have listed. */
static int mark_covered(const json_t *scope, const struct changes *changes, const char *root_path,
			bool *covered, struct sbx_error *err)
{
	_cleanup_(pathspec_freep) struct pathspec *pathspec = NULL;
	_cleanup_strv_ struct strv specs = { 0 };
	bool with_ignored = json_is_true(json_object_get(scope, "ignored"));

	int r = json_read_bytes_list(json_object_get(scope, "pathspecs"), &specs);
	if (r < 0)
		return error_errno(err, r, "cannot read what diff last showed");

	r = pathspec_new(strv_items(&specs), root_path, &pathspec, err);
	for (size_t i = 0; r >= 0 && i < changes->count; i++)
		covered[i] |= (with_ignored || !changes->items[i].ignored_output) &&
			      pathspec_match(pathspec, changes->items[i].path);
	return r;
}

/* 1 if @change is not the version with the digest @expected. */
static int differs(struct tree *tree, const struct change *change, const char *expected,
		   struct sbx_error *err)
{
	_cleanup_content_ struct content present = CONTENT_INIT;
	_cleanup_free_ char *digest = NULL;
	struct file_version version;

	int r = content_of_version(tree, &change->candidate->present, &present);
	if (r >= 0)
		r = content_load(&present, &version);
	if (r == -E2BIG)
		return 1;
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", change->path);

	r = digest_of(&version, &digest, err);
	return r < 0 ? r : !streq(digest, expected);
}

int shown_find_changed(const struct shown *shown, struct tree *tree, const struct changes *changes,
		       const char *root_path, struct strv *out, struct sbx_error *err)
{
	_cleanup_free_ bool *covered = calloc(changes->count + 1, sizeof(*covered));
	int r = 0;

	if (!covered)
		return error_oom(err);
	for (size_t i = 0; r >= 0 && i < json_array_size(shown->scopes); i++)
		r = mark_covered(json_array_get(shown->scopes, i), changes, root_path, covered,
				 err);

	for (size_t i = 0; r >= 0 && i < changes->count; i++) {
		const struct change *change = &changes->items[i];
		_cleanup_free_ char *key = text_quote(change->path);
		if (!key)
			return error_oom(err);

		const char *digest =
			json_string_value(json_array_get(json_object_get(shown->digests, key), 0));
		r = digest ? differs(tree, change, digest, err) : covered[i];
		if (r > 0 && strv_add(out, change->path) < 0)
			return error_oom(err);
	}
	return r < 0 ? r : 0;
}
