/*
 * Writing the host directory takes three main passes over the journal:
 * 1. Write all that is new under temporary names (host_update_staging.c), so that a full disk shows
 *    before anything has changed.
 * 2. Remove what goes, children first.
 * 3. Move what is new into place, parents first.
 * At any moment each path is in one of the journal's two states or, while it turns from a file into
 * a directory or back, absent. That is why a resumed update can go in either direction.
 */
#include "fs/change/host_update.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "fs/change/host_dir.h"

/*
 * Only root can give a file to another user. If the owner cannot be set, the setuid and setgid bits
 * are dropped; if the group cannot be set, it gets no more access than others have.
 */
static int set_owner_and_mode(int fd, const struct journal_version *version)
{
	mode_t mode = version->mode & ALLPERMS;
	struct stat status;

	/* A new directory keeps the setgid bit that it inherited. */
	if (version->uid == (uid_t)-1 && fstat(fd, &status) == 0)
		mode |= status.st_mode & S_ISGID;
	if (fchown(fd, version->uid, version->gid) < 0) {
		mode &= S_ISDIR(version->mode) ? ALLPERMS : ACCESSPERMS;
		if (fchown(fd, (uid_t)-1, version->gid) < 0 && version->gid != getegid())
			mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
	}
	return fchmod(fd, mode) < 0 && errno != EPERM && errno != ENOTSUP ? negative_errno() : 0;
}

static int write_symlink(int dir_fd, const char *name, const struct content *content)
{
	_cleanup_buffer_ struct buffer target = { 0 };

	int r = blob_read_all(&content->bytes, CONTENT_LOAD_LIMIT, &target);
	if (r < 0 || target.size == 0)
		return r < 0 ? r : -EINVAL;
	return symlinkat(target.data, dir_fd, name) < 0 ? negative_errno() : 0;
}

/* An exact mode comes later, since it may close the directory to its owner. */
static int make_directory(int dir_fd, const char *name, const struct journal_version *version)
{
	mode_t mode = version->exact ? 0700 : version->mode & ACCESSPERMS;

	return mkdirat(dir_fd, name, mode) < 0 ? negative_errno() : 0;
}

static int write_file(const struct host_update *update, int dir_fd, const char *name,
		      const struct journal_version *to)
{
	_cleanup_content_ struct content content = CONTENT_INIT;

	int r = journal_open(update->journal, to, &content);
	if (r < 0 || S_ISLNK(to->mode))
		return r < 0 ? r : write_symlink(dir_fd, name, &content);

	_cleanup_close_ int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
					to->exact ? 0600 : to->mode & ACCESSPERMS);
	r = fd < 0 ? negative_errno() : blob_copy(&content.bytes, fd);
	if (r >= 0 && to->exact)
		r = set_owner_and_mode(fd, to);
	if (r >= 0 && is_few_to_flush(update->journal->count) && fsync(fd) < 0)
		r = negative_errno();
	return r;
}

static int write_temporary(const struct host_update *update, size_t index)
{
	const struct journal_version *to =
		entry_on_host(&update->journal->items[index], update->to);
	const struct update_step *step = &update->steps[index];
	_cleanup_free_ char *name = NULL;

	if (!step->needed || to->mode == 0 || (S_ISDIR(to->mode) && !step->new_tree))
		return 0;

	_cleanup_close_ int dir_fd = host_staging_open(update, index, &name);
	if (dir_fd < 0)
		return dir_fd;

	int r = S_ISDIR(to->mode) ? make_directory(dir_fd, name, to)
				  : write_file(update, dir_fd, name, to);
	/* Two new names differ only in letter case. */
	return r == -EEXIST ? -ESTALE : r;
}

static bool starts_tree(const struct host_update *update, size_t index)
{
	return update->steps[index].new_tree == &update->journal->items[index];
}

/* Before any file, so that a repair after a long pass finds the temporary name of each tree. */
static int start_tree(const struct host_update *update, size_t index)
{
	return starts_tree(update, index) ? write_temporary(update, index) : 0;
}

static int write_rest(const struct host_update *update, size_t index)
{
	return starts_tree(update, index) ? 0 : write_temporary(update, index);
}

/*
 * -ESTALE if the host has changed the path since host_update_prepare(), or has a file there under
 * the same name in another letter case.
 */
static int check_unchanged(int dir_fd, const char *name, const struct update_step *step)
{
	struct stat now;

	if (fstatat(dir_fd, name, &now, AT_SYMLINK_NOFOLLOW) < 0)
		return errno != ENOENT ? negative_errno() : step->mode == 0 ? 0 : -ESTALE;
	if (S_ISDIR(now.st_mode) && S_ISDIR(step->mode))
		return 0;
	if (now.st_mode != step->mode || now.st_ino != step->inode || now.st_size != step->size ||
	    time_compare(now.st_mtim, step->mtime) != 0)
		return -ESTALE;
	return 0;
}

/* Removes what a rename cannot replace. */
static int remove_old(const struct host_update *update, size_t index)
{
	const struct journal_entry *entry = &update->journal->items[index];
	mode_t wanted = entry_on_host(entry, update->to)->mode;
	const char *name = path_basename(entry->path);
	struct update_step *step = &update->steps[index];

	if (!step->needed || step->mode == 0 ||
	    (wanted != 0 && S_ISDIR(wanted) == S_ISDIR(step->mode)))
		return 0;

	_cleanup_close_ int dir_fd = host_open_parent(update->cursor, entry->path);
	if (dir_fd < 0)
		return dir_fd;

	int r = check_unchanged(dir_fd, name, step);
	if (r >= 0 && unlinkat(dir_fd, name, S_ISDIR(step->mode) ? AT_REMOVEDIR : 0) < 0)
		r = negative_errno();
	step->mode = 0;
	return wanted == 0 && (r == -ENOTEMPTY || r == -EBUSY) ? 0 : r;
}

/* Last and children first, since the mode may close a directory to its owner. */
static int set_directory_mode(const struct host_update *update, size_t index)
{
	const struct journal_entry *entry = &update->journal->items[index];
	const struct journal_version *to = entry_on_host(entry, update->to);

	if (!update->steps[index].needed || !S_ISDIR(to->mode) || !to->exact)
		return 0;

	_cleanup_close_ int fd =
		directory_cursor_open(update->cursor, entry->path, O_RDONLY | O_DIRECTORY);
	return fd < 0 ? fd : set_owner_and_mode(fd, to);
}

static int move_new_in(const struct host_update *update, size_t index)
{
	const struct journal_entry *entry = &update->journal->items[index];
	const struct journal_version *to = entry_on_host(entry, update->to);
	const struct update_step *step = &update->steps[index];
	const char *name = path_basename(entry->path);
	_cleanup_free_ char *temporary = NULL;

	if (!step->needed || to->mode == 0 || host_staging_is_in_tree(update, index))
		return 0;

	_cleanup_close_ int dir_fd = host_open_parent(update->cursor, entry->path);
	int r = dir_fd < 0 ? dir_fd : check_unchanged(dir_fd, name, step);
	if (r < 0)
		return r;
	/* It may be closed to its owner until now, and get files next. */
	if (S_ISDIR(entry->before.mode) && S_ISDIR(entry->after.mode))
		return update->to == AFTER_APPLY ? set_directory_mode(update, index) : 0;
	if (S_ISDIR(to->mode) && !step->new_tree)
		return S_ISDIR(step->mode) ? 0 : make_directory(dir_fd, name, to);

	_cleanup_close_ int from_fd = host_staging_open(update, index, &temporary);
	if (from_fd < 0)
		return from_fd;
	return renameat(from_fd, temporary, dir_fd, name) < 0 ? negative_errno() : 0;
}

static int flush_parent(const struct host_update *update, size_t index)
{
	if (!is_few_to_flush(update->journal->count))
		return 0;

	_cleanup_free_ char *parent = path_parent(update->journal->items[index].path);
	if (!parent)
		return -ENOMEM;

	/* A parent that cannot be opened was removed, which flushing its own parent records. */
	_cleanup_close_ int fd =
		directory_cursor_open(update->cursor, parent, O_RDONLY | O_DIRECTORY);
	return fd >= 0 && fsync(fd) < 0 && errno != EINVAL ? negative_errno() : 0;
}

static const struct update_pass {
	int (*run)(const struct host_update *update, size_t index);
	const char *verb;     /* for errors */
	const char *activity; /* for progress reports */
	bool only_on_resume;
	bool backwards;
	bool then_set_times;
	bool then_flush;
} passes[] = {
	{ host_staging_remove, "clean up after", "cleaning up", .only_on_resume = true },
	{ start_tree, "write", "making directories", .only_on_resume = false },
	{ write_rest, "write", "writing files", .then_set_times = true, .then_flush = true },
	{ remove_old, "remove", "removing files", .backwards = true },
	{ move_new_in, "write", "moving files into place", .only_on_resume = false },
	{ set_directory_mode, "set the mode of", "setting modes", .backwards = true,
	  .then_flush = true },
	{ flush_parent, "flush", "flushing", .only_on_resume = false },
};

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

void stop_signals_block(sigset_t *ret)
{
	sigset_t blocked;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	sigemptyset(ret);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		if (!sigismember(&blocked, stop_signals[i]))
			sigaddset(ret, stop_signals[i]);
	pthread_sigmask(SIG_BLOCK, ret, NULL);
}

bool stop_signal_is_pending(void)
{
	struct sigaction action;
	sigset_t pending;

	if (sigpending(&pending) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		if (sigismember(&pending, stop_signals[i]) &&
		    sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			return true;
	return false;
}

static int run_pass(const struct host_update *update, const struct update_pass *pass,
		    struct sbx_error *err)
{
	const struct journal *journal = update->journal;
	int r = 0;

	for (size_t done = 0; done < journal->count; done++) {
		size_t index = pass->backwards ? journal->count - 1 - done : done;
		const char *path = journal->items[index].path;

		if (update->interruptible && stop_signal_is_pending())
			return error_set(err, -EINTR, "interrupted by a signal");
		r = pass->run(update, index);
		if (r == -ESTALE)
			return error_set(
				err, -EEXIST,
				"the host changed '%s' meanwhile, or has it in another letter case",
				path);
		if (r < 0)
			return error_errno(err, r, "cannot %s '%s'", pass->verb, path);
		report_progress(update->conflicts.reporter, pass->activity, done + 1,
				journal->count);
	}

	if (pass->then_set_times && (r = host_update_set_times(update)) < 0)
		return error_errno(err, r, "cannot set the times of the new files");
	if (pass->then_flush && !is_few_to_flush(journal->count))
		r = flush_file_system(update->root_fd);
	return r < 0 ? error_errno(err, r, "cannot flush the base to its disk") : 0;
}

int host_update_run(const struct host_update *update, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(passes); i++)
		if (update->resume || !passes[i].only_on_resume)
			r = run_pass(update, &passes[i], err);
	return r;
}
