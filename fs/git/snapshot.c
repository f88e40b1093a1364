/*
 * The directories of a commit. Only the object database is opened, never the repository, so no
 * extension, index format or config of the repository can matter or stand in the way.
 *
 * Loaded directories form a tree below the root. Once enough has been loaded, the next lookup drops
 * all that is off its path, which bounds the memory whatever the size of the commit.
 */
#include "fs/git/snapshot.h"

#include <git2/sys/odb_backend.h>

#include "common/dot_git.h"
#include "common/text.h"
#include "fs/git/internal.h"
#include "fs/layer/base.h"

enum {
	MAX_LOADED_ENTRIES = 1 << 16,
	MAX_DEPTH = 2048, /* git's core.maxTreeDepth */
	MAX_NAME_SIZE = 255,
	MAX_ATTRIBUTES_SIZE = 1 << 20,
	FIRST_INO = 2,
	PRIORITY_LOOSE = 1,
	PRIORITY_PACKED = 2,
};

DEFINE_CLEANUP(git_commit *, git_commit_free)

struct entry_name {
	const char *data;
	size_t size;
};

bool snapshot_is_directory(const struct snapshot_entry *entry)
{
	return entry->mode == GIT_FILEMODE_TREE || entry->mode == GIT_FILEMODE_COMMIT;
}

/* A hash of the path (FNV-1a, folded) needs no walk, and is the same in every process. */
uint64_t snapshot_inode_number(const char *path)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (; *path; path++)
		hash = (hash ^ (unsigned char)*path) * UINT64_C(0x100000001b3);
	return FIRST_INO + (hash ^ (hash >> 32)) % (BASE_INO_LIMIT - FIRST_INO);
}

int snapshot_read_blob(struct snapshot *snapshot, const struct snapshot_entry *entry,
		       git_odb_object **ret)
{
	_cleanup_(git_odb_object_freep) git_odb_object *object = NULL;

	/* libgit2 checks the bytes against their id, and looks again if the packs have changed. */
	if (git_odb_read(&object, snapshot->odb, &entry->id) < 0)
		return libgit2_errno();
	if (git_odb_object_type(object) != GIT_OBJECT_BLOB)
		return -EIO;
	*ret = TAKE_PTR(object);
	return 0;
}

/* A tree object can hold any bytes for a name. */
static bool is_safe_name(const char *name)
{
	size_t size = strlen(name);

	return size > 0 && size <= MAX_NAME_SIZE && !strchr(name, '/') && !streq(name, ".") &&
	       !streq(name, "..") && !name_is_dot_git(name, size);
}

static int compare_entries(const void *left, const void *right)
{
	const struct snapshot_entry *a = left;
	const struct snapshot_entry *b = right;
	int order = strcmp(a->name, b->name);

	if (order == 0)
		order = (int)a->mode - (int)b->mode;
	return order != 0 ? order : git_oid_cmp(&a->id, &b->id);
}

static int compare_name(const void *key, const void *item)
{
	const struct entry_name *name = key;
	const struct snapshot_entry *entry = item;
	int order = strncmp(name->data, entry->name, name->size);

	return order != 0 ? order : -(entry->name[name->size] != '\0');
}

static struct snapshot_entry *find_entry(const struct snapshot_directory *directory,
					 struct entry_name name)
{
	if (directory->count == 0)
		return NULL;
	return bsearch(&name, directory->entries, directory->count, sizeof(*directory->entries),
		       compare_name);
}

/* git never writes two entries with one name. If a tree has them, the sort decides which stays. */
static int read_entries(struct snapshot_directory *directory)
{
	size_t total = git_tree_entrycount(directory->tree);
	struct snapshot_entry *entries = calloc(total + 1, sizeof(*entries));

	if (!entries)
		return -ENOMEM;
	for (size_t i = 0; i < total; i++) {
		const git_tree_entry *entry = git_tree_entry_byindex(directory->tree, i);

		entries[i] = (struct snapshot_entry){
			.name = git_tree_entry_name(entry),
			.id = *git_tree_entry_id(entry),
			.mode = git_tree_entry_filemode(entry),
		};
	}
	qsort(entries, total, sizeof(*entries), compare_entries);

	size_t kept = 0;
	for (size_t i = 0; i < total; i++)
		if (is_safe_name(entries[i].name) &&
		    (kept == 0 || !streq(entries[i].name, entries[kept - 1].name)))
			entries[kept++] = entries[i];
	directory->entries = entries;
	directory->count = kept;
	return 0;
}

static int read_attributes(struct snapshot *snapshot, struct snapshot_directory *directory)
{
	static const char name[] = ".gitattributes";
	const struct snapshot_entry *entry =
		find_entry(directory, (struct entry_name){ name, sizeof(name) - 1 });
	_cleanup_(git_odb_object_freep) git_odb_object *object = NULL;

	if (!entry || snapshot_is_directory(entry) || entry->mode == GIT_FILEMODE_LINK)
		return 0;

	int r = snapshot_read_blob(snapshot, entry, &object);
	if (r < 0)
		return r;
	if (git_odb_object_size(object) > MAX_ATTRIBUTES_SIZE)
		return -EFBIG;
	return attribute_file_parse(git_odb_object_data(object), git_odb_object_size(object),
				    &directory->attributes);
}

void snapshot_unload(struct snapshot_entry *entry)
{
	struct snapshot_directory *directory = TAKE_PTR(entry->directory);

	if (!directory)
		return;
	for (size_t i = 0; i < directory->count; i++)
		snapshot_unload(&directory->entries[i]);
	free(directory->entries);
	attribute_file_free(directory->attributes);
	git_tree_free(directory->tree);
	free(directory);
}

int snapshot_load(struct snapshot *snapshot, const struct snapshot_path *found)
{
	struct snapshot_entry *entry = found->entry;
	struct snapshot_directory *parent = found->parent;

	if (entry->directory)
		return 0;
	if (!snapshot_is_directory(entry))
		return -ENOENT;
	if (parent && parent->depth == MAX_DEPTH)
		return -ENAMETOOLONG;

	struct snapshot_directory *directory = calloc(1, sizeof(*directory));
	if (!directory)
		return -ENOMEM;
	entry->directory = directory;
	directory->parent = parent;
	directory->depth = parent ? parent->depth + 1 : 0;
	directory->path_size = parent ? parent->path_size + strlen(entry->name) + 1 : 0;
	if (entry->mode == GIT_FILEMODE_COMMIT)
		return 0;

	int r = git_tree_lookup(&directory->tree, snapshot->repository, &entry->id) < 0
			? libgit2_errno()
			: read_entries(directory);
	if (r >= 0)
		r = read_attributes(snapshot, directory);
	if (r < 0)
		snapshot_unload(entry);
	else
		snapshot->loaded += directory->count;
	return r;
}

static void unload_others(struct snapshot_directory *directory, const struct snapshot_entry *kept)
{
	for (size_t i = 0; i < directory->count; i++)
		if (&directory->entries[i] != kept)
			snapshot_unload(&directory->entries[i]);
}

int snapshot_find(struct snapshot *snapshot, const char *path, struct snapshot_path *ret)
{
	struct snapshot_path found = { .path = path, .entry = &snapshot->root };
	bool evict = snapshot->loaded > MAX_LOADED_ENTRIES && *path;

	if (evict)
		snapshot->loaded = 0;
	while (*path) {
		const struct entry_name name = { path, strcspn(path, "/") };

		int r = snapshot_load(snapshot, &found);
		if (r < 0)
			return r;

		found.parent = found.entry->directory;
		found.entry = find_entry(found.parent, name);
		if (evict)
			unload_others(found.parent, found.entry);
		if (!found.entry)
			return -ENOENT;
		path += name.size + (path[name.size] == '/');
	}
	*ret = found;
	return 0;
}

static int add_backend(git_odb *odb, git_odb_backend *backend, int priority)
{
	int r = git_odb_add_backend(odb, backend, priority);

	if (r < 0)
		backend->free(backend);
	return r;
}

/* The directories are added one by one, so that libgit2 follows no alternates of its own. */
static int open_objects(const struct strv *directories, struct snapshot *snapshot)
{
	if (git_odb_new(&snapshot->odb) < 0)
		return -1;

	STRV_FOREACH(directory, directories) {
		git_odb_backend *backend = NULL;

		if (git_odb_backend_pack(&backend, directory) < 0 ||
		    add_backend(snapshot->odb, backend, PRIORITY_PACKED) < 0 ||
		    git_odb_backend_loose(&backend, directory, -1, 0, 0, 0) < 0 ||
		    add_backend(snapshot->odb, backend, PRIORITY_LOOSE) < 0)
			return -1;
	}
	return git_repository_wrap_odb(&snapshot->repository, snapshot->odb);
}

static int read_commit(const char *name, struct snapshot *snapshot, struct sbx_error *err)
{
	_cleanup_(git_commit_freep) git_commit *commit = NULL;
	git_oid id;

	if (strlen(name) != REVISION_ID_SIZE || git_oid_fromstr(&id, name) < 0)
		return error_set(err, -EINVAL, "'%s' is not a SHA-1 commit id", name);

	int r = git_commit_lookup(&commit, snapshot->repository, &id);
	if (r == GIT_ENOTFOUND)
		return error_set(err, -ESTALE, COMMIT_GONE_FORMAT, name);
	if (r < 0)
		return error_set(err, libgit2_errno(), "cannot read commit %s: %s; run git fsck",
				 name, libgit2_reason());

	/* To git, a time of 0 in its index means that it has to read the file. */
	snapshot->time = git_commit_time(commit) > 0 ? (time_t)git_commit_time(commit) : 1;
	snapshot->root = (struct snapshot_entry){
		.name = "",
		.id = *git_commit_tree_id(commit),
		.mode = GIT_FILEMODE_TREE,
	};
	return 0;
}

static int parse_optional(const char *text, struct attribute_file **ret)
{
	return text ? attribute_file_parse(text, strlen(text), ret) : 0;
}

int snapshot_open(const struct revision_source *source, struct snapshot *out, struct sbx_error *err)
{
	out->checkout.autocrlf = source->checkout->autocrlf;
	out->checkout.eol_crlf = source->checkout->eol_crlf;
	out->lfs_dir = strdup(source->lfs_dir);
	if (!out->lfs_dir ||
	    parse_optional(source->checkout->global_attributes, &out->global_attributes) < 0 ||
	    parse_optional(source->checkout->local_attributes, &out->local_attributes) < 0)
		return error_oom(err);

	if (open_objects(source->object_dirs, out) < 0)
		return error_set(err, libgit2_errno(), "cannot open the repository's objects: %s",
				 libgit2_reason());
	return read_commit(source->commit, out, err);
}

void snapshot_clear(struct snapshot *snapshot)
{
	snapshot_unload(&snapshot->root);
	git_repository_free(snapshot->repository);
	git_odb_free(snapshot->odb);
	free(snapshot->lfs_dir);
	attribute_file_free(snapshot->global_attributes);
	attribute_file_free(snapshot->local_attributes);
}

int snapshot_error(int code, const char *path, struct sbx_error *err)
{
	if (code != -EIO)
		return error_errno(err, code, "cannot read '/%s' of the revision", path);
	return error_set(err, code,
			 "the repository has no sound object for '/%s' of the revision: it is a "
			 "partial clone, was pruned or is damaged; fetch the commit's objects",
			 path);
}
