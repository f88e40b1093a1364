/*
 * Where an update writes what is new, before it moves that into place.
 *
 * A file gets a temporary name in the nearest directory above it that the journal leaves alone. A
 * new directory gets one too, and all that is in it is written there under its real name, so one
 * rename brings the whole tree.
 *
 * A temporary name that is left over proves that the rename never happened. What the host has at
 * the real name is then its own, even if it has the same bytes, as after the same build.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/path.h"
#include "common/subtree.h"
#include "common/text.h"
#include "fs/change/host_dir.h"
#include "fs/change/host_update.h"
#include "fs/change/sorted.h"

static size_t parent_size(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (size_t)(slash - path) : 0;
}

/* Finds the index of the entry's parent, which is lower. False if the journal leaves that alone. */
static bool find_parent(const struct journal *journal, size_t index, size_t *ret)
{
	const char *path = journal->items[index].path;
	const struct journal_entry *parent =
		sorted_find_prefix(SORTED(journal), path, parent_size(path));

	if (parent)
		*ret = (size_t)(parent - journal->items);
	return parent != NULL;
}

void host_staging_find_directories(const struct host_update *update)
{
	const struct journal *journal = update->journal;

	for (size_t i = 0, parent; i < journal->count; i++)
		update->steps[i].staging_size = find_parent(journal, i, &parent)
							? update->steps[parent].staging_size
							: parent_size(journal->items[i].path);
}

/* A tree starts only in its real parent, from which it may inherit a group or an ACL. */
void host_staging_find_trees(const struct host_update *update)
{
	for (size_t i = 0, parent; i < update->journal->count; i++) {
		const struct journal_entry *entry = &update->journal->items[i];
		struct update_step *step = &update->steps[i];

		if (find_parent(update->journal, i, &parent))
			step->new_tree = update->steps[parent].new_tree;
		else if (step->needed && !S_ISDIR(step->mode) &&
			 S_ISDIR(entry_on_host(entry, update->to)->mode))
			step->new_tree = entry;
	}
}

int host_staging_open_directory(const struct host_update *update, size_t index)
{
	_cleanup_free_ char *parent =
		strndup(update->journal->items[index].path, update->steps[index].staging_size);

	return parent ? host_open_directory(update->staging_cursor, parent) : -ENOMEM;
}

static char *temporary_name(const struct host_update *update, size_t index)
{
	return text_format(".sbx-%08" PRIx32 "-%zu.tmp", update->journal->token, index);
}

static int open_parent_in_tree(const struct host_update *update, const struct journal_entry *top,
			       const char *path)
{
	_cleanup_free_ char *name = temporary_name(update, (size_t)(top - update->journal->items));
	_cleanup_buffer_ struct buffer parent = { 0 };
	size_t top_size = strlen(top->path);

	if (!name)
		return -ENOMEM;
	buffer_append(&parent, path, (size_t)(path_basename(top->path) - top->path));
	buffer_append_string(&parent, name);
	buffer_append(&parent, path + top_size, parent_size(path) - top_size);
	return parent.failed ? -ENOMEM : host_open_directory(update->staging_cursor, parent.data);
}

int host_staging_open(const struct host_update *update, size_t index, char **ret_name)
{
	const char *path = update->journal->items[index].path;
	bool in_tree = host_staging_is_in_tree(update, index);
	_cleanup_free_ char *name =
		in_tree ? strdup(path_basename(path)) : temporary_name(update, index);

	if (!name)
		return -ENOMEM;

	int fd = in_tree ? open_parent_in_tree(update, update->steps[index].new_tree, path)
			 : host_staging_open_directory(update, index);
	if (fd >= 0)
		*ret_name = TAKE_PTR(name);
	return fd;
}

static bool has_temporary(const struct host_update *update, size_t index)
{
	_cleanup_free_ char *name = temporary_name(update, index);
	_cleanup_close_ int fd = name ? host_staging_open_directory(update, index) : -ENOMEM;
	struct stat status;

	return fd >= 0 && fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Only where the update brings nothing: any other temporary may be left from its own direction. */
void host_staging_find_leftovers(const struct host_update *update)
{
	for (size_t i = 0, parent; i < update->journal->count; i++) {
		struct update_step *step = &update->steps[i];

		if (entry_on_host(&update->journal->items[i], update->to)->mode != 0)
			continue;
		if (find_parent(update->journal, i, &parent) &&
		    update->steps[parent].leftover != LEFTOVER_NONE)
			step->leftover = LEFTOVER_ABOVE;
		else if (has_temporary(update, i))
			step->leftover = LEFTOVER_OWN;
	}
}

int host_staging_remove(const struct host_update *update, size_t index)
{
	_cleanup_free_ char *name = temporary_name(update, index);
	_cleanup_close_ int fd = name ? host_staging_open_directory(update, index) : -ENOMEM;
	struct stat status;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	/* Look first: on a read-only disk, a removal fails even if there is no such file. */
	if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();
	return subtree_remove(fd, name, NULL);
}
