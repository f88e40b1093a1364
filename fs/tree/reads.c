/* Writing and loading the list of versions that the sandbox has read. */
#include "fs/tree/reads.h"

#include "common/file.h"

enum {
	/* A larger file is noted by its size and times alone. */
	HASHED_SIZE_MAX = 2 << 20,
	/* Once the list is this long, no more lines are noted. */
	LIST_SIZE_MAX = 32 << 20,
};

struct late_read {
	struct read_version version;
	struct buffer text;
};

uint64_t read_stamp(const struct version *file)
{
	const int64_t times[] = { file->mtime.tv_sec, file->mtime.tv_nsec, file->ctime.tv_sec,
				  file->ctime.tv_nsec };

	return hash_seeded(file->size, times, sizeof(times));
}

static uint64_t hash_path(const char *path)
{
	return hash_seeded(0, path, strlen(path));
}

void hash_pieces(const struct buffer *text, const char *separators, struct buffer *out)
{
	for (size_t at = 0, size; at < text->size; at += size + 1) {
		size = strcspn(text->data + at, separators);

		uint32_t hash = (uint32_t)hash_seeded(0, text->data + at, size);
		buffer_append(out, &hash, sizeof(hash));
	}
}

static int compare_items(const void *a, const void *b)
{
	const struct read_item *left = a, *right = b;

	if (left->version.path != right->version.path)
		return left->version.path < right->version.path ? -1 : 1;
	return (left->lines > right->lines) - (left->lines < right->lines);
}

int reads_load(const struct tree *tree, struct reads *out)
{
	const struct buffer *file = &out->file;
	struct read_item item;

	int r = read_file_at(tree->upper->parent_fd, tree->upper->reads.name, SIZE_MAX, &out->file);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	while (file->size - out->valid_size >= sizeof(item.version)) {
		size_t start = out->valid_size + sizeof(item.version);

		memcpy(&item.version, file->data + out->valid_size, sizeof(item.version));
		if (item.version.line_count > (file->size - start) / sizeof(*item.lines))
			break;
		item.lines = (const void *)(file->data + start);
		if (array_grow(&out->items, out->count, sizeof(item)) < 0)
			return -ENOMEM;
		out->items[out->count++] = item;
		out->valid_size = start + item.version.line_count * sizeof(*item.lines);
	}
	if (out->count > 0)
		qsort(out->items, out->count, sizeof(item), compare_items);
	return 0;
}

size_t reads_of_path(const struct reads *reads, const char *path, const struct read_item **ret)
{
	uint64_t hash = hash_path(path);
	size_t first = 0, end = reads->count;

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		if (reads->items[middle].version.path < hash)
			first = middle + 1;
		else
			end = middle;
	}
	for (; end < reads->count && reads->items[end].version.path == hash; end++)
		if (reads->items[end].version.flags & READ_APPLIED)
			first = end;

	*ret = end > first ? &reads->items[first] : NULL;
	return end - first;
}

void reads_clear(struct reads *reads)
{
	free(reads->items);
	buffer_clear(&reads->file);
}

static uint64_t key_of(const struct read_version *version)
{
	return version->path ^ version->stamp;
}

static int remember(struct read_list *list, const struct read_version *version)
{
	struct table_link *link = malloc(sizeof(*link));

	if (link && table_add(&list->noted, link, key_of(version)) == 0)
		return 0;
	free(link);
	return -ENOMEM;
}

static int open_list(struct tree *tree)
{
	_cleanup_(reads_clear) struct reads reads = { 0 };
	struct read_list *list = &tree->upper->reads;

	int r = reads_load(tree, &reads);
	for (size_t i = 0; r == 0 && i < reads.count; i++)
		r = remember(list, &reads.items[i].version);
	if (r < 0)
		return r;

	_cleanup_close_ int fd = openat(tree->upper->parent_fd, list->name,
					O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0 ||
	    (reads.valid_size < reads.file.size && ftruncate(fd, (off_t)reads.valid_size) < 0))
		return negative_errno();

	list->fd = take_fd(&fd);
	list->size = reads.valid_size;
	return 0;
}

/* Fills in the digest, and appends the lines of a text to @out. */
static void hash_text(const struct read_list *list, const struct buffer *text,
		      struct read_version *version, struct buffer *out)
{
	version->flags |= READ_DIGEST;
	version->digest = hash_seeded(0, text->data, text->size);
	if (list->size < LIST_SIZE_MAX && strlen(text->data) == text->size) {
		version->flags |= READ_LINES;
		hash_pieces(text, "\n", out);
	}
}

/* @text is the version's bytes, or NULL if they are not to be had. */
static int append_version(struct read_list *list, struct read_version version,
			  const struct buffer *text)
{
	_cleanup_buffer_ struct buffer record = { 0 };

	buffer_append(&record, &version, sizeof(version));
	if (text)
		hash_text(list, text, &version, &record);
	if (record.failed)
		return -ENOMEM;
	version.line_count = (uint32_t)((record.size - sizeof(version)) / sizeof(uint32_t));
	memcpy(record.data, &version, sizeof(version));

	int r = pwrite_all(list->fd, record.data, record.size, list->size);
	if (r < 0)
		return ftruncate(list->fd, (off_t)list->size) < 0 ? negative_errno() : r;
	list->size += record.size;
	return remember(list, &version);
}

int reads_note(struct tree *tree, const char *path, const struct version *file,
	       const struct blob *bytes, unsigned flags)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	struct read_list *list = &tree->upper->reads;
	const struct read_version version = {
		.path = hash_path(path),
		.stamp = read_stamp(file),
		.size = file->size,
		.flags = flags | (is_host_edit(tree, file->ctime) ? READ_HOST_EDIT : 0),
	};

	if (!tree->upper->writable || !base_is_live(tree->base) || !S_ISREG(file->mode) ||
	    rules_in_git_dir(tree->rules, path))
		return 0;

	reads_finish(tree);

	int r = list->fd < 0 ? open_list(tree) : 0;
	if (r < 0 || (!flags && table_find(&list->noted, key_of(&version), NULL)))
		return r;

	bool has_text = blob_read_all(bytes, HASHED_SIZE_MAX, &text) == 0;
	/* With a flag, the caller goes on to record something that rests on this. */
	if (version.flags || !has_text || !(tree->late_read = malloc(sizeof(*tree->late_read))))
		return append_version(list, version, has_text ? &text : NULL);

	*tree->late_read = (struct late_read){ version, text };
	text = (struct buffer){ 0 };
	return 0;
}

void reads_finish(struct tree *tree)
{
	_cleanup_free_ struct late_read *late = TAKE_PTR(tree->late_read);

	if (!late)
		return;
	append_version(&tree->upper->reads, late->version, &late->text);
	buffer_clear(&late->text);
}
