/* The public functions of struct sbx_changes: the list of paths that a verb returns. */
#include "common/json.h"
#include "fs/change/changes.h"

size_t sbx_changes_count(const struct sbx_changes *changes)
{
	return changes->count;
}

enum sbx_change_kind sbx_changes_kind(const struct sbx_changes *changes, size_t index)
{
	return changes->items[index].kind;
}

const char *sbx_changes_path(const struct sbx_changes *changes, size_t index)
{
	return index < changes->count ? changes->items[index].path : NULL;
}

size_t sbx_changes_ignored(const struct sbx_changes *changes)
{
	return changes->ignored;
}

const char *sbx_changes_ignored_path(const struct sbx_changes *changes, size_t index)
{
	return index < changes->ignored_paths.count ? changes->ignored_paths.items[index] : NULL;
}

int sbx_changes_json(const struct sbx_changes *changes, char **ret_json, struct sbx_error *err)
{
	_cleanup_json_ json_t *array = json_array();

	for (size_t i = 0; i < changes->count; i++) {
		const char status[] = { (char)changes->items[i].kind, '\0' };
		json_t *entry = json_pack("{s:s, s:o}", "status", status, "path",
					  json_text(changes->items[i].path));

		if (json_array_append_new(array, entry) < 0)
			return error_oom(err);
	}
	return json_to_text(array, ret_json, err);
}

void sbx_changes_free(struct sbx_changes *changes)
{
	if (!changes)
		return;
	for (size_t i = 0; i < changes->count; i++)
		free(changes->items[i].path);
	free(changes->items);
	strv_clear(&changes->ignored_paths);
	free(changes);
}
