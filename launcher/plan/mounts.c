#include "launcher/plan/mounts.h"

#include "common/path.h"
#include "common/text.h"

static const char *const kind_names[] = {
	[MOUNT_READ] = "read",		 [MOUNT_WRITE] = "write",     [MOUNT_PUBLIC] = "public",
	[MOUNT_WORKSPACE] = "workspace", [MOUNT_EMPTY] = "empty",     [MOUNT_SYMLINK] = "symlink",
	[MOUNT_TEXT] = "text",		 [MOUNT_OVERLAY] = "overlay", [MOUNT_CACHE] = "cache",
};

int mount_list_add(struct mount_list *list, enum mount_kind kind, const char *source,
		   const char *dest)
{
	struct mount_entry entry = {
		.kind = kind,
		.source = source ? strdup(source) : NULL,
		.dest = dest ? strdup(dest) : NULL,
		.order = list->count,
	};

	if (list->failed || (source && !entry.source) || !entry.dest ||
	    array_grow(&list->entries, list->count, sizeof(entry)) < 0) {
		free(entry.source);
		free(entry.dest);
		list->failed = true;
		return -ENOMEM;
	}
	list->entries[list->count++] = entry;
	return 0;
}

static int compare_entries(const void *left, const void *right)
{
	const struct mount_entry *a = left, *b = right;
	int order = strcmp(a->dest, b->dest);

	return order != 0 ? order : a->order < b->order ? -1 : 1;
}

void mount_list_sort(struct mount_list *list)
{
	if (list->count > 1)
		qsort(list->entries, list->count, sizeof(*list->entries), compare_entries);
}

const struct mount_entry *mount_list_innermost(const struct mount_list *list, const char *path)
{
	const struct mount_entry *mount = NULL;

	for (size_t i = 0; i < list->count; i++) {
		const struct mount_entry *entry = &list->entries[i];

		if (path_below(path, entry->dest) &&
		    (!mount || path_below(entry->dest, mount->dest)))
			mount = entry;
	}
	return mount;
}

const struct mount_entry *mount_list_parent(const struct mount_list *list,
					    const struct mount_entry *entry)
{
	const struct mount_list earlier = { list->entries, (size_t)(entry - list->entries), false };

	return mount_list_innermost(&earlier, entry->dest);
}

bool mount_list_leads_to(const struct mount_list *list, const char *path)
{
	for (size_t i = 0; i < list->count; i++)
		if (path_below(list->entries[i].dest, path))
			return true;
	return false;
}

bool mount_is_overlay(const struct mount_entry *entry)
{
	return entry->kind == MOUNT_OVERLAY || entry->kind == MOUNT_CACHE;
}

bool mount_is_writable(const struct mount_entry *entry)
{
	return entry->kind == MOUNT_WRITE || entry->kind == MOUNT_WORKSPACE ||
	       mount_is_overlay(entry);
}

bool mount_is_private(const struct mount_entry *entry, const char *state_dir)
{
	return entry->kind == MOUNT_WRITE && path_below(entry->source, state_dir);
}

void mount_list_clear(struct mount_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->entries[i].source);
		free(list->entries[i].dest);
	}
	free(list->entries);
	*list = (struct mount_list){ 0 };
}

json_t *mount_list_to_json(const struct mount_list *list)
{
	_cleanup_json_ json_t *array = json_array();

	for (size_t i = 0; i < list->count; i++) {
		const struct mount_entry *entry = &list->entries[i];

		if (json_array_append_new(array, json_pack("{s:s,s:o,s:o}", "kind",
							   kind_names[entry->kind], "source",
							   json_bytes(entry->source), "dest",
							   json_bytes(entry->dest))) < 0)
			return NULL;
	}
	return list->failed ? NULL : TAKE_PTR(array);
}

static int add_from_json(const json_t *json, struct mount_list *out)
{
	const char *name = json_string_value(json_object_get(json, "kind"));
	_cleanup_free_ char *source = NULL, *dest = NULL;

	int r = json_read_bytes(json_object_get(json, "source"), &source);
	if (r == 0)
		r = json_read_bytes(json_object_get(json, "dest"), &dest);

	for (size_t kind = 0; r == 0 && name && dest && kind < ARRAY_SIZE(kind_names); kind++)
		if (streq(name, kind_names[kind]))
			return mount_list_add(out, (enum mount_kind)kind, source, dest);
	return r < 0 ? r : -EBADMSG;
}

int mount_list_from_json(const json_t *json, struct mount_list *out)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < json_array_size(json); i++)
		r = add_from_json(json_array_get(json, i), out);
	return r;
}
