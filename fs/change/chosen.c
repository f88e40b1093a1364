#include "fs/change/chosen.h"

#include "fs/change/sorted.h"

/* The versions at a pair's old and new path. */
struct chosen_bytes {
	struct content composed;
	struct file_change from, to;
};

static int add_change(struct chosen_changes *list, const struct change *change,
		      const struct file_change *bytes)
{
	if (bytes && !bytes->before.mode && !bytes->after.mode)
		return 0;
	if (array_grow(&list->items, list->count, sizeof(*change)) < 0)
		return -ENOMEM;

	struct change *added = &list->items[list->count++];
	*added = *change;
	added->chosen = bytes;
	if (bytes)
		added->kind = change_kind_of(bytes->before.mode, bytes->after.mode);
	return 0;
}

/* Puts @composed, and nothing at the pair's other path, in place of one side of @shown. */
static void place(struct chosen_bytes *bytes, const struct file_change *shown,
		  struct file_version composed, bool renamed, enum chosen_purpose purpose)
{
	struct file_change *from = shown->old_path ? &bytes->from : &bytes->to;
	struct file_change *at = renamed ? &bytes->to : from;

	if (purpose == CHOSEN_TO_APPLY) {
		from->before = shown->before;
		at->after = composed;
	} else {
		at->before = composed;
		bytes->to.after = shown->after;
	}
}

int chosen_add(struct chosen_changes *list, const struct change_pair *pair,
	       const struct file_hunks *file, enum chosen_purpose purpose)
{
	struct chosen_bytes *bytes = NULL;

	if (file && !file->unreadable) {
		struct file_version composed;

		if (array_grow(&list->bytes, list->bytes_count, sizeof(void *)) < 0 ||
		    !(bytes = calloc(1, sizeof(*bytes))))
			return -ENOMEM;
		bytes->composed = (struct content)CONTENT_INIT;
		list->bytes[list->bytes_count++] = bytes;

		int renamed =
			file_hunks_compose(file, purpose == CHOSEN_TO_APPLY, &bytes->composed);
		if (renamed < 0)
			return renamed;
		composed = (struct file_version){ bytes->composed.mode, bytes->composed.bytes.data,
						  (size_t)bytes->composed.bytes.size };
		place(bytes, &file->pair.change, composed, renamed, purpose);
	}

	int r = pair->from == pair->to ? 0
				       : add_change(list, pair->from, bytes ? &bytes->from : NULL);
	return r < 0 ? r : add_change(list, pair->to, bytes ? &bytes->to : NULL);
}

void chosen_clear(struct chosen_changes *list)
{
	for (size_t i = 0; i < list->bytes_count; i++) {
		content_clear(&list->bytes[i]->composed);
		free(list->bytes[i]);
	}
	free(list->bytes);
	free(list->items);
}

uint64_t version_stamp(const struct version *version)
{
	const uint64_t parts[] = { version->mode, version->size, (uint64_t)version->ctime.tv_sec,
				   (uint64_t)version->ctime.tv_nsec };
	uint64_t stamp = 0;

	for (size_t i = 0; mode_is_file(version->mode) && i < ARRAY_SIZE(parts); i++)
		stamp = (stamp ^ parts[i]) * 0x100000001b3;
	return stamp;
}

/* The one of @changes that stands for @chosen now, or NULL. */
static const struct change *find_current(const struct changes *changes, const struct change *chosen)
{
	if (chosen->chosen)
		return chosen;

	const struct change *now = sorted_find(SORTED(changes), chosen->path);
	return now && version_stamp(&now->candidate->present) ==
				       version_stamp(&chosen->candidate->present)
		       ? now
		       : NULL;
}

int chosen_replace(const struct chosen_changes *list, struct changes *changes,
		   struct sbx_error *err)
{
	_cleanup_free_ struct change *items = NULL;
	_cleanup_strv_ struct strv written = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = find_current(changes, &list->items[i]);

		if (change ? array_grow(&items, count, sizeof(*items)) < 0
			   : strv_add(&written, list->items[i].path) < 0)
			return error_oom(err);
		if (change)
			items[count++] = *change;
	}
	if (written.count > 0)
		return error_written_since(&written, err);

	if (count > 0)
		qsort(items, count, sizeof(*items), sorted_compare);
	free(changes->items);
	changes->items = TAKE_PTR(items);
	changes->count = count;
	return 0;
}

int error_written_since(const struct strv *paths, struct sbx_error *err)
{
	_cleanup_free_ char *names = paths_summary(paths);

	if (!names)
		return error_oom(err);
	return error_set(err, -EBUSY,
			 "nothing was done: written since the review began: %s; review it again",
			 names);
}
