/* Comparing the host with a journal: which steps are due, and what stands in their way. */
#include <string.h>

#include "common/path.h"
#include "common/platform.h"
#include "fs/change/host.h"
#include "fs/change/sorted.h"
#include "fs/change/transfer_steps.h"

static const struct journal_entry *find_entry(const struct transfer *transfer, const char *path,
					      size_t size)
{
	return sorted_find(SORTED(transfer->journal), path, size);
}

static size_t parent_size(const char *path, size_t size)
{
	while (size > 0 && path[--size] != '/')
		continue;
	return size;
}

int transfer_open_anchor(const struct transfer *transfer, const char *path)
{
	size_t size = parent_size(path, strlen(path));

	while (find_entry(transfer, path, size))
		size = parent_size(path, size);

	_cleanup_free_ char *parent = strndup(path, size);
	return parent ? host_open_directory(transfer->root_fd, parent) : -ENOMEM;
}

static int host_is_on(const struct transfer *transfer, const struct journal_version *version,
		      const struct content *host)
{
	_cleanup_content_ struct content recorded = CONTENT_INIT;

	int r = journal_open(transfer->journal, version, &recorded);
	return r < 0 ? r : content_same(&recorded, host);
}

/* Whether the directory holds anything that the transfer does not remove. */
static int holds_more(const struct transfer *transfer, const char *directory)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = host_list(transfer->root_fd, directory, &names);
	if (r < 0)
		return r == -EACCES ? 1 : r;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *path = path_join(directory, name);
		if (!path)
			return -ENOMEM;

		const struct journal_entry *entry = find_entry(transfer, path, strlen(path));
		if (!entry || entry->sides[transfer->to].mode != 0 ||
		    transfer->steps[entry - transfer->journal->items].stays)
			return 1;
	}
	return 0;
}

/* Whether a step may start from what the host has. */
static int host_is_at_start(const struct transfer *transfer, const struct journal_entry *entry,
			    const struct content *host)
{
	const struct journal_version *from = &entry->sides[transfer->from];

	if (transfer->resume && host->mode == 0 &&
	    S_ISDIR(from->mode) != S_ISDIR(entry->sides[transfer->to].mode))
		return 1;
	if (S_ISREG(from->mode) && from->exact && (from->mode ^ host->mode) & ACCESSPERMS)
		return 0;
	return host_is_on(transfer, from, host);
}

/* For a path that is at its start: sets *@ret_obstacle if the step cannot be taken after all. */
static int check_surroundings(const struct transfer *transfer, const struct journal_entry *entry,
			      struct step *step, const char **ret_obstacle)
{
	bool wanted = entry->sides[transfer->to].mode != 0;

	if (S_ISDIR(step->mode)) {
		int r = holds_more(transfer, entry->path);
		step->stays = r > 0;
		if (r > 0 && wanted)
			*ret_obstacle =
				"a file is to replace this directory, which holds other files";
		return r;
	}
	if (step->mode == 0 && wanted) {
		_cleanup_close_ int fd = transfer_open_anchor(transfer, entry->path);
		if (fd != -ENOENT)
			return fd;
		*ret_obstacle = "its directory is gone from the host";
	}
	return 0;
}

static int survey(const struct transfer *transfer, struct host *disk,
		  const struct journal_entry *entry, struct step *step, const char **ret_obstacle)
{
	const struct journal_version *to = &entry->sides[transfer->to];
	_cleanup_content_ struct content host = CONTENT_INIT;
	struct stat status;

	int r = host_content(disk, entry->path, &host, &status);
	if (r < 0)
		return r;
	*step = (struct step){ .mode = status.st_mode,
			       .inode = status.st_ino,
			       .size = status.st_size,
			       .mtime = status.st_mtim };

	r = host_is_on(transfer, to, &host);
	if (r != 0) {
		/* A crash may have come between making a directory and setting its mode. */
		step->due =
			transfer->resume && S_ISDIR(to->mode) && to->exact && to->mode != host.mode;
		return r;
	}

	r = host_is_at_start(transfer, entry, &host);
	if (r > 0)
		r = check_surroundings(transfer, entry, step, ret_obstacle);
	else if (r == 0)
		*ret_obstacle = "the host has changed it since";
	step->stays |= *ret_obstacle != NULL;
	step->due = !step->stays;
	return r;
}

int transfer_prepare(const struct journal *journal, int root_fd, enum journal_side to,
		     unsigned flags, struct conflicts *conflicts, struct transfer **ret,
		     struct sbx_error *err)
{
	_cleanup_host_ struct host disk = host_at(root_fd);
	_cleanup_(transfer_freep) struct transfer *transfer = malloc(sizeof(*transfer));
	if (!transfer)
		return error_oom(err);

	*transfer = (struct transfer){
		.journal = journal,
		.root_fd = root_fd,
		.from = to == SIDE_AFTER ? SIDE_BEFORE : SIDE_AFTER,
		.to = to,
		.resume = flags & TRANSFER_RESUME,
		.steps = calloc(journal->count + 1, sizeof(struct step)),
	};
	if (!transfer->steps)
		return error_oom(err);

	for (size_t i = journal->count; i-- > 0;) {
		const struct journal_entry *entry = &journal->items[i];
		const char *obstacle = NULL;

		if (!entry_moves_host(entry))
			continue;
		int r = survey(transfer, &disk, entry, &transfer->steps[i], &obstacle);
		if (r < 0)
			return error_errno(err, r, "cannot look at '%s'", entry->path);
		if (obstacle)
			conflicts_add(conflicts, entry->path, obstacle);
	}
	*ret = TAKE_PTR(transfer);
	return 0;
}

void transfer_free(struct transfer *transfer)
{
	if (!transfer)
		return;
	free(transfer->steps);
	free(transfer);
}
