/* Comparing the host directory with a journal: which steps are needed, and which conflict. */
#include <string.h>

#include "common/path.h"
#include "common/platform.h"
#include "common/walk.h"
#include "fs/change/host_dir.h"
#include "fs/change/host_update.h"
#include "fs/change/sorted.h"

int host_update_open(const char *path, const struct journal *journal,
		     const struct reporter *reporter, struct host_update *out,
		     struct sbx_error *err)
{
	_cleanup_close_ int top = open("/", O_LOOKUP | O_CLOEXEC);
	int fd = top < 0 ? negative_errno() : open_beneath(top, path + 1, O_RDONLY | O_DIRECTORY);

	if (fd == -ELOOP)
		return error_set(err, fd,
				 "a symlink now stands on the way to the base '%s': put the "
				 "directory back",
				 path);
	if (fd < 0)
		return error_errno(err, fd, "cannot open the base '%s'", path);

	*out = (struct host_update){ .journal = journal,
				     .root_fd = fd,
				     .cursor = directory_cursor_new(fd),
				     .staging_cursor = directory_cursor_new(fd),
				     .conflicts.reporter = reporter };
	return out->cursor && out->staging_cursor ? 0 : error_oom(err);
}

void host_update_clear(struct host_update *update)
{
	free(update->steps);
	conflicts_clear(&update->conflicts);
	directory_cursor_free(TAKE_PTR(update->cursor));
	directory_cursor_free(TAKE_PTR(update->staging_cursor));
	closep(&update->root_fd);
}

/* Whether @directory holds anything that the update does not remove. */
static int has_remaining_files(const struct host_update *update, const char *directory)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = host_list(update->cursor, directory, &names);
	if (r < 0)
		return r == -EACCES ? 1 : r;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *path = path_join(directory, name);
		if (!path)
			return -ENOMEM;

		const struct journal_entry *entry = sorted_find(SORTED(update->journal), path);
		if (!entry || entry_on_host(entry, update->to)->mode != 0 ||
		    update->steps[entry - update->journal->items].stays)
			return 1;
	}
	return 0;
}

/*
 * Whether @host is the version that the update starts from. An update that was cut short between
 * removing a file and making a directory there, or the reverse, has left nothing at the path.
 */
static int is_starting_version(const struct host_update *update, const struct journal_entry *entry,
			       const struct content *host)
{
	const struct journal_version *from = entry_on_host(entry, update->from);

	if (update->resume && host->mode == 0 &&
	    S_ISDIR(from->mode) != S_ISDIR(entry_on_host(entry, update->to)->mode))
		return 1;
	if (S_ISREG(from->mode) && from->exact && (from->mode ^ host->mode) & ACCESSPERMS)
		return 0;
	return journal_matches(update->journal, from, host);
}

/* Sets *@ret_conflict if other paths prevent the step: those below it, or a missing parent. */
static int check_surroundings(const struct host_update *update, const struct journal_entry *entry,
			      struct update_step *step, const char **ret_conflict)
{
	bool wanted = entry_on_host(entry, update->to)->mode != 0;

	if (S_ISDIR(step->mode)) {
		int r = has_remaining_files(update, entry->path);
		step->stays = r > 0;
		if (r > 0 && wanted)
			*ret_conflict =
				"a file is to replace this directory, which holds other files";
		return r;
	}
	if (step->mode == 0 && wanted) {
		_cleanup_close_ int fd =
			host_staging_open_directory(update, (size_t)(step - update->steps));
		if (fd != -ENOENT)
			return fd;
		*ret_conflict = "its directory is gone from the host";
	}
	return 0;
}

static int prepare_step(const struct host_update *update, struct host_dir *disk,
			const struct journal_entry *entry, struct update_step *step,
			const char **ret_conflict)
{
	const struct journal_version *to = entry_on_host(entry, update->to);
	_cleanup_content_ struct content host = CONTENT_INIT;
	struct stat status;

	int r = host_dir_content(disk, entry->path, &host, &status);
	if (r < 0)
		return r;
	*step = (struct update_step){ .staging_size = step->staging_size,
				      .leftover = step->leftover,
				      .mode = status.st_mode,
				      .inode = status.st_ino,
				      .size = status.st_size,
				      .mtime = status.st_mtim };

	if (step->leftover == LEFTOVER_OWN) {
		step->stays = host.mode != 0;
		*ret_conflict = step->stays ? "the host has made it since" : NULL;
		return 0;
	}

	/* Only the mode of a directory changes. One that the host has set since stays. */
	if (S_ISDIR(entry->before.mode) && S_ISDIR(entry->after.mode)) {
		step->needed = host.mode == entry_on_host(entry, update->from)->mode;
		return 0;
	}

	bool mode_alone = S_ISREG(to->mode) && entry->before.copy == entry->after.copy;
	r = mode_alone && (to->mode ^ host.mode) & ACCESSPERMS
		    ? 0
		    : journal_matches(update->journal, to, &host);
	if (r != 0) {
		/* A crash may have come between making a directory and setting its mode. */
		step->needed =
			update->resume && S_ISDIR(to->mode) && to->exact && to->mode != host.mode;
		return r;
	}

	r = is_starting_version(update, entry, &host);
	if (r > 0)
		r = check_surroundings(update, entry, step, ret_conflict);
	else if (r == 0)
		*ret_conflict = "the host has changed it since";
	step->stays |= *ret_conflict != NULL;
	step->needed = !step->stays;
	return r;
}

int host_update_prepare(struct host_update *update, enum host_state to, bool resume,
			struct sbx_error *err)
{
	_cleanup_host_dir_ struct host_dir disk = host_dir_init(update->root_fd, update->cursor);
	const struct journal *journal = update->journal;

	update->from = to == AFTER_APPLY ? BEFORE_APPLY : AFTER_APPLY;
	update->to = to;
	update->resume = resume;
	update->steps = calloc(journal->count + 1, sizeof(*update->steps));
	if (!update->steps)
		return error_oom(err);

	host_staging_find_directories(update);
	if (resume)
		host_staging_find_leftovers(update);

	/* Backwards, so that what stays in a directory is known before the directory's own step. */
	for (size_t i = journal->count; i-- > 0;) {
		const struct journal_entry *entry = &journal->items[i];
		const char *conflict = NULL;

		if (!entry_changes_host(entry) || update->steps[i].leftover == LEFTOVER_ABOVE)
			continue;
		int r = prepare_step(update, &disk, entry, &update->steps[i], &conflict);
		if (r < 0)
			return error_errno(err, r, "cannot look at '%s'", entry->path);
		if (conflict)
			conflicts_add(&update->conflicts, entry->path, conflict);
	}
	host_staging_find_trees(update);
	return 0;
}
