/* Which commits a sandbox holds, and which of them the real repository lacks. */
#include "launcher/state/git_refs.h"

#include <fcntl.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/run.h"
#include "launcher/state/git_layout.h"

enum {
	MAX_REFS = 500000,
	MAX_LOOSE_NAMES = 20000,
	MAX_REF_DEPTH = 32,
	MAX_REF_FILE_SIZE = 4096,
};

struct ref_reader {
	const char *git_dir;
	struct private_refs *refs;
	size_t names_seen;
};

static int add_ref(struct private_refs *refs, const char *name, size_t name_size, const char *id,
		   size_t id_size, bool packed)
{
	if (!is_object_id(id, id_size))
		return 0;
	if (refs->count == MAX_REFS)
		return -E2BIG;

	struct private_ref ref = { .packed = packed };
	memcpy(ref.id, id, id_size);
	if (array_grow(&refs->items, refs->count, sizeof(ref)) < 0 ||
	    !(ref.name = strndup(name, name_size)))
		return -ENOMEM;

	if (text_after(ref.name, "refs/remotes/") || (packed && !text_after(ref.name, "refs/")))
		free(ref.name);
	else
		refs->items[refs->count++] = ref;
	return 0;
}

int private_refs_add_packed(struct private_refs *refs, const char *text, size_t size)
{
	int r = 0;

	for (size_t at = 0; r >= 0 && at < size;) {
		const char *line = text + at;
		const char *newline = memchr(line, '\n', size - at);
		const char *end = newline ? newline : text + size;
		const char *space = memchr(line, ' ', (size_t)(end - line));

		if (space)
			r = add_ref(refs, space + 1, (size_t)(end - space - 1), line,
				    (size_t)(space - line), true);
		at += (size_t)(end - line) + 1;
	}
	return r;
}

/* Appends the first line of the file @name, if there is such a file. */
static int read_ref(const struct ref_reader *reader, const char *name, struct buffer *out)
{
	_cleanup_close_ int fd = git_file_open(reader->git_dir, name, GIT_FILE_NO_LINKS);
	int r = fd < 0 ? fd : read_all(fd, MAX_REF_FILE_SIZE, out);

	if (r < 0 && r != -ENOENT)
		return r;
	if (buffer_append(out, "", 0) < 0)
		return -ENOMEM;
	buffer_truncate(out, strcspn(out->data, "\n"));
	return 0;
}

static int add_loose(struct ref_reader *reader, const char *name)
{
	_cleanup_buffer_ struct buffer id = { 0 };

	int r = read_ref(reader, name, &id);
	return r < 0 ? r : add_ref(reader->refs, name, strlen(name), id.data, id.size, false);
}

/* 1 if @directory is one, else 0 or a negative errno. */
static int list_names(struct ref_reader *reader, const char *directory, struct strv *out)
{
	_cleanup_close_ int root_fd = open_directory_at(AT_FDCWD, reader->git_dir);
	_cleanup_close_ int fd = root_fd < 0 ? root_fd
					     : open_beneath(root_fd, *directory ? directory : ".",
							    O_RDONLY | O_DIRECTORY);
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry = NULL;

	if (fd < 0)
		return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? 0 : fd;

	int r = open_listing_at(fd, ".", &listing);
	while (r >= 0 && (r = listing_next(listing, &entry)) > 0)
		r = ++reader->names_seen > MAX_LOOSE_NAMES
			    ? -E2BIG
			    : strv_add_owned(out, path_join(directory, entry->d_name));
	return r < 0 ? r : 1;
}

static int add_loose_below(struct ref_reader *reader, const char *name, unsigned depth)
{
	_cleanup_strv_ struct strv below = { 0 };

	if (streq(name, "refs/remotes"))
		return 0;

	int r = depth == MAX_REF_DEPTH ? -E2BIG : list_names(reader, name, &below);
	if (r == 0)
		return add_loose(reader, name);
	STRV_FOREACH(entry, &below)
		if (r >= 0)
			r = add_loose_below(reader, entry, depth + 1);
	return r;
}

static int add_work_tree_heads(struct ref_reader *reader)
{
	_cleanup_strv_ struct strv work_trees = { 0 };

	int r = list_names(reader, "worktrees", &work_trees);
	for (size_t i = 0; r >= 0 && i < work_trees.count; i++) {
		_cleanup_free_ char *head = path_join(work_trees.items[i], "HEAD");
		_cleanup_free_ char *refs = path_join(work_trees.items[i], "refs");

		r = head && refs ? add_loose(reader, head) : -ENOMEM;
		if (r >= 0)
			r = add_loose_below(reader, refs, 0);
	}
	return r;
}

static int add_packed(struct ref_reader *reader)
{
	_cleanup_close_ int fd = git_file_open(reader->git_dir, "packed-refs", GIT_FILE_NO_LINKS);
	_cleanup_buffer_ struct buffer text = { 0 };

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	int r = read_all(fd, (size_t)MAX_REFS * 128, &text);
	return r < 0 ? r : private_refs_add_packed(reader->refs, text.data, text.size);
}

static int compare_refs(const void *left, const void *right)
{
	const struct private_ref *a = left;
	const struct private_ref *b = right;
	int by_name = strcmp(a->name, b->name);

	return by_name != 0 ? by_name : a->packed - b->packed;
}

/* A loose ref outranks the packed one of its name. */
static void sort_refs(struct private_refs *refs)
{
	size_t kept = 0;

	if (refs->count > 0)
		qsort(refs->items, refs->count, sizeof(*refs->items), compare_refs);
	for (size_t i = 0; i < refs->count; i++) {
		if (kept > 0 && streq(refs->items[i].name, refs->items[kept - 1].name))
			free(refs->items[i].name);
		else
			refs->items[kept++] = refs->items[i];
	}
	refs->count = kept;
}

static int add_head(struct ref_reader *reader)
{
	_cleanup_buffer_ struct buffer head = { 0 };

	int r = read_ref(reader, "HEAD", &head);
	if (r < 0)
		return r;

	/* Loose refs were read first, so this finds a loose ref before a packed one. */
	const char *branch = text_after(head.data, "ref: ");
	const struct private_ref *ref = branch ? private_refs_find(reader->refs, branch) : NULL;
	const char *id = ref ? ref->id : head.data;
	return add_ref(reader->refs, "HEAD", strlen("HEAD"), id, strlen(id), false);
}

static int mark_unfetched(const struct repository *repository, struct private_refs *refs,
			  struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer ids = { 0 };
	_cleanup_buffer_ struct buffer answers = { 0 };
	const struct host_git call = {
		.repository = repository,
		.arguments = GIT_WORDS("cat-file", "--batch-check=found"),
		.input = &ids,
	};

	for (size_t i = 0; i < refs->count; i++)
		buffer_printf(&ids, "%s\n", refs->items[i].id);

	int r = ids.failed ? error_oom(err) : host_git(&call, &answers, err);
	if (r < 0)
		return r;

	char *rest = answers.data;
	for (size_t i = 0; i < refs->count; i++) {
		const char *answer = strsep(&rest, "\n");

		refs->items[i].unfetched = !answer || !streq(answer, "found");
		if (refs->items[i].unfetched && !refs->first_unfetched)
			refs->first_unfetched = refs->items[i].name;
	}
	return 0;
}

int private_refs_read(const struct sandbox_spec *spec, struct private_refs *out,
		      struct sbx_error *err)
{
	_cleanup_free_ char *git_dir = git_state_path(spec, GIT_OWN_DIR);
	struct ref_reader reader = { .git_dir = git_dir, .refs = out };

	int r = git_dir ? add_loose_below(&reader, "refs", 0) : -ENOMEM;
	if (r >= 0)
		r = add_packed(&reader);
	if (r >= 0)
		r = add_work_tree_heads(&reader);
	if (r >= 0)
		r = add_head(&reader);
	if (r == -E2BIG)
		return error_set(err, r, "the refs of %s are too many or too large; remove some",
				 sandbox_label(spec));
	if (r < 0)
		return error_errno(err, r, "cannot read the refs of %s", sandbox_label(spec));

	sort_refs(out);
	return out->count > 0 ? mark_unfetched(spec->repository, out, err) : 0;
}

const struct private_ref *private_refs_find(const struct private_refs *refs, const char *name)
{
	for (size_t i = 0; i < refs->count; i++)
		if (streq(refs->items[i].name, name))
			return &refs->items[i];
	return NULL;
}

void private_refs_clear(struct private_refs *refs)
{
	for (size_t i = 0; i < refs->count; i++)
		free(refs->items[i].name);
	free(refs->items);
	*refs = (struct private_refs){ 0 };
}

int private_git_list(const char *git_dir, const char *directory, struct strv *out)
{
	return list_names(&(struct ref_reader){ .git_dir = git_dir }, directory, out);
}
