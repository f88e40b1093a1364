/* The half of a restore that writes: steps 2 to 4 of restore.c, and the list of those edits. */
#include "fs/change/restore.h"

#include "fs/change/restore_targets.h"

#define EDIT_FORMAT "[o I b b b b I I I]"

json_t *restore_target_to_json(const struct restore_target *target)
{
	return json_pack(EDIT_FORMAT, json_bytes(target->path), (json_int_t)target->present,
			 target->touched, target->has_copy, target->keeps_original,
			 target->removes_directory, (json_int_t)target->directory_mode,
			 (json_int_t)target->wanted_mode, (json_int_t)target->wanted_copy);
}

static int add_from_json(struct restore *restore, json_t *json)
{
	int touched, has_copy, keeps_original, removes_directory;
	json_int_t present, directory_mode, mode, copy;
	json_t *path;

	if (json_unpack(json, EDIT_FORMAT, &path, &present, &touched, &has_copy, &keeps_original,
			&removes_directory, &directory_mode, &mode, &copy) < 0 ||
	    json_is_null(path))
		return -EBADMSG;

	struct restore_target target = {
		.present = (mode_t)present,
		.touched = touched,
		.selected = true,
		.has_copy = has_copy,
		.keeps_original = keeps_original,
		.removes_directory = removes_directory,
		.directory_mode = (mode_t)directory_mode,
		.wanted_mode = (mode_t)mode,
		.wanted_copy = copy,
	};
	int r = array_grow(&restore->items, restore->count, sizeof(target));
	if (r >= 0)
		r = json_read_bytes(path, &target.path);
	if (r >= 0)
		restore->items[restore->count++] = target;
	return r;
}

static int take_copy(const struct restore *restore, const struct restore_target *target,
		     struct sbx_error *err)
{
	_cleanup_content_ struct content wanted = CONTENT_INIT;

	int r = restore_needed_change(restore, target, err);
	if (r <= 0)
		return r;

	r = copies_open(&restore->copies, target->wanted_mode, target->wanted_copy, &wanted);
	if (r < 0)
		return error_errno(err, r, "cannot read the copy of '%s'", target->path);
	return tree_put(restore->tree, target->path, wanted.mode, &wanted.bytes, err);
}

static int remove_if_empty(struct tree *tree, const char *path, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = tree_list(tree, TREE_MERGED, path, &names);
	if (r < 0)
		return error_errno(err, r, "cannot list '%s'", path);
	return names.count == 0 ? tree_put(tree, path, 0, NULL, err) : 0;
}

/* Children come first, so that their parent is empty, or not yet read-only. */
static int set_directories(const struct restore *restore, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = restore->count; r >= 0 && i-- > 0;) {
		const struct restore_target *target = &restore->items[i];

		if (target->directory_mode)
			r = tree_put(restore->tree, target->path, target->directory_mode, NULL,
				     err);
		else if (target->removes_directory)
			r = remove_if_empty(restore->tree, target->path, err);
	}
	return r;
}

static int verify(const struct restore *restore, struct sbx_error *err)
{
	for (size_t i = 0; i < restore->count; i++) {
		int r = restore_needed_change(restore, &restore->items[i], err);
		if (r < 0)
			return r;
		if (r > 0)
			return error_set(err, -EIO,
					 "'%s' still differs after the restore: do not trust this "
					 "sandbox's copy, and use `fork --clean`",
					 restore->items[i].path);
	}
	return 0;
}

int restore_run(struct tree *tree, const json_t *edits, int copies_fd, struct sbx_error *err)
{
	_cleanup_(restore_clear) struct restore restore = { .tree = tree, .copies = COPIES_IN(-1) };

	int r = copies_load(copies_fd, &restore.copies);
	for (size_t i = 0; r >= 0 && i < json_array_size(edits); i++)
		r = add_from_json(&restore, json_array_get(edits, i));
	if (r < 0)
		return error_errno(err, r, "cannot read what to restore");

	r = restore_drop_selected(&restore, err);
	for (size_t i = 0; r >= 0 && i < restore.count; i++)
		if (restore.items[i].has_copy)
			r = take_copy(&restore, &restore.items[i], err);
	if (r >= 0)
		r = set_directories(&restore, err);
	if (r >= 0)
		r = verify(&restore, err);
	return r < 0 ? r : tree_sync(tree, err);
}
