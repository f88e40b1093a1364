/* Finding what the removal of a sandbox would lose, and saying what went to the trash. */
#include <fcntl.h>

#include "common/file.h"
#include "common/text.h"
#include "fs/change/changes.h"
#include "launcher/api/review/hidden_edits.h"
#include "launcher/api/review/review.h"
#include "launcher/api/review/survey.h"
#include "launcher/state/git_refs.h"
#include "launcher/state/ids.h"

static bool holds_nothing(const struct sbx_sandbox *sandbox)
{
	return sandbox->lifetime.discard || sandbox->spec.policy->base_kind == BASE_EMPTY;
}

int sbx_has_work(struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = NULL;
	_cleanup_strv_ struct strv hidden = { 0 };

	if (holds_nothing(sandbox))
		return 0;

	int r = sandbox_list_changes(&sandbox->spec, &list, err);
	int commits = r < 0 ? r : sandbox_git_has_work_besides(&sandbox->spec, list, err);
	if (r < 0 || commits < 0)
		return commits;

	r = hidden_edits_find(sandbox, &hidden, err);
	if (r < 0)
		return r;
	return (list->count ? SBX_WORK_CHANGES : 0) | (commits ? SBX_WORK_COMMITS : 0) |
	       (hidden.count ? SBX_WORK_HIDDEN : 0);
}

/* Several changes in one directory of the root go by that directory's name. */
static void add_topmost(const struct sbx_changes *list, struct strv *out)
{
	for (size_t i = 0, next; i < list->count; i = next) {
		const char *path = list->items[i].path;
		size_t top = strcspn(path, "/") + 1;

		next = i + 1;
		while (next < list->count && strncmp(list->items[next].path, path, top) == 0)
			next++;
		strv_add_owned(out, next == i + 1 ? strdup(path) : strndup(path, top));
	}
}

static int note_changes(const struct sbx_changes *list, struct trash_note *out,
			struct sbx_error *err)
{
	const char *path;
	uint64_t hash = sbx_changes_ignored(list);
	for (size_t i = 0; (path = sbx_changes_ignored_path(list, i)); i++) {
		strv_add(&out->ignored, path);
		hash += hash_bytes(path, strlen(path));
	}
	out->ignored_hash = (uint32_t)(hash << 1 | 1);
	out->work = list->count > 0 ? SBX_WORK_CHANGES : 0;
	add_topmost(list, &out->changes);
	return out->changes.failed || out->ignored.failed ? error_oom(err) : 0;
}

int survey_workspace(const struct sandbox_spec *spec, struct trash_note *out, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = NULL;

	int r = sandbox_list_changes(spec, &list, err);
	return r < 0 ? r : note_changes(list, out, err);
}

/* `status` never shows what is in these, so all of it is ignored output. */
static int add_natives(const struct sandbox_spec *spec, struct strv *out, struct sbx_error *err)
{
	STRV_FOREACH(path, &spec->policy->natives) {
		_cleanup_free_ char *dir = sandbox_native_dir(spec, path);
		_cleanup_closedir_ DIR *listing = NULL;
		struct dirent *entry;

		int r = dir ? open_listing_at(AT_FDCWD, dir, &listing) : -ENOMEM;
		if (r >= 0)
			r = listing_next(listing, &entry);
		if (r != 0 && r != -ENOENT && strv_addf(out, "%s/", path) < 0)
			return error_oom(err);
	}
	return 0;
}

static int add_hidden_edits(const struct sbx_sandbox *sandbox, struct trash_note *out,
			    struct sbx_error *err)
{
	_cleanup_strv_ struct strv paths = { 0 };

	int r = hidden_edits_announce(sandbox, &paths, err);
	if (r < 0 || paths.count == 0)
		return r;
	out->work |= SBX_WORK_CHANGES;
	STRV_FOREACH(path, &paths)
		strv_add_unique(&out->changes, path);
	return out->changes.failed ? error_oom(err) : 0;
}

void sandbox_survey(struct sbx_sandbox *sandbox, struct trash_note *contents)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = NULL;
	const struct sandbox_spec *spec = &sandbox->spec;

	trash_note_clear(contents);
	if (holds_nothing(sandbox))
		return;

	int r = sandbox_list_changes(spec, &list, &problem);
	if (r >= 0)
		r = note_changes(list, contents, &problem);
	if (r >= 0)
		r = add_hidden_edits(sandbox, contents, &problem);
	if (r >= 0)
		r = add_natives(spec, &contents->ignored, &problem);
	if (r >= 0)
		r = sandbox_git_has_work_besides(spec, list, &problem);
	if (r > 0)
		contents->work |= SBX_WORK_COMMITS;
	if (r >= 0)
		return;

	contents->work |= SBX_WORK_CHANGES;
	report_notice(&sandbox->sbx->reporter,
		      "cannot tell whether sandbox %s holds work, so it is not deleted: %s",
		      sandbox_label(spec), sbx_error_message(&problem));
}

void trash_notice(const struct sbx_sandbox *sandbox, const struct trash_note *note)
{
	_cleanup_free_ char *contents = trash_note_describe(note);

	/* The name is free from now on, so only the id will always find it. */
	report_notice(&sandbox->sbx->reporter,
		      "%s went to the trash, with %s; `sbxctl recover %s` brings it back",
		      sandbox_label(&sandbox->spec), contents ? contents : "its files",
		      sandbox->spec.id);
}

void trash_announce(struct sbx_sandbox *sandbox)
{
	_cleanup_trash_note_ struct trash_note note = { 0 };

	if (!sandbox->in_trash)
		return;

	/* If this fails, the note from trash_open_for_work() stays, which protects all of it. */
	sandbox_survey(sandbox, &note);
	if (trash_note_start(sandbox, &note, NULL) >= 0)
		trash_note_write(sandbox->dir_fd, &note, NULL);
	trash_notice(sandbox, &note);
}
