/*
 * A transfer has three passes. The first writes every new file under a temporary name, so a full
 * disk shows before anything has changed. The second removes, children first. The third makes
 * directories and renames files into place, parents first. At any moment each path is on one side
 * of the journal or, on its way between a file and a directory, absent.
 */
#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/walk.h"
#include "fs/change/host.h"
#include "fs/change/transfer_steps.h"

static char *temporary_name(const struct transfer *transfer, size_t index)
{
	return text_format(".sbx-%08" PRIx32 "-%zu.tmp", transfer->journal->token, index);
}

static int remove_temporary(const struct transfer *transfer, size_t index)
{
	_cleanup_free_ char *name = temporary_name(transfer, index);
	_cleanup_close_ int fd =
		transfer_open_anchor(transfer, transfer->journal->items[index].path);
	struct stat status;

	if (!name)
		return -ENOMEM;
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	/* Where nothing could be written, an unlink would fail although there is nothing to do. */
	if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();
	return unlinkat(fd, name, 0) < 0 ? negative_errno() : 0;
}

/* Only root can give a file away. One that stays ours must not come out setuid to us. */
static int set_owner_and_mode(int fd, const struct journal_version *version)
{
	mode_t mode = version->mode & ALLPERMS;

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

static int stage(const struct transfer *transfer, size_t index)
{
	const struct journal_entry *entry = &transfer->journal->items[index];
	const struct journal_version *to = &entry->sides[transfer->to];
	_cleanup_content_ struct content content = CONTENT_INIT;

	if (!transfer->steps[index].due || !mode_is_file(to->mode))
		return 0;

	_cleanup_free_ char *name = temporary_name(transfer, index);
	_cleanup_close_ int dir_fd = name ? transfer_open_anchor(transfer, entry->path) : -ENOMEM;
	int r = dir_fd < 0 ? dir_fd : journal_open(transfer->journal, to, &content);
	if (r < 0 || S_ISLNK(to->mode))
		return r < 0 ? r : write_symlink(dir_fd, name, &content);

	_cleanup_close_ int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
					to->exact ? 0600 : to->mode & ACCESSPERMS);
	r = fd < 0 ? negative_errno() : blob_copy(&content.bytes, fd);
	if (r >= 0 && to->exact)
		r = set_owner_and_mode(fd, to);
	if (r >= 0 && journal_is_small(transfer->journal) && fsync(fd) < 0)
		r = negative_errno();
	return r;
}

/* -ESTALE if the host has touched the file since the survey, or another spelling has the place. */
static int check_unchanged(int dir_fd, const char *name, const struct step *step)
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
static int clear_away(const struct transfer *transfer, size_t index)
{
	const struct journal_entry *entry = &transfer->journal->items[index];
	mode_t wanted = entry->sides[transfer->to].mode;
	const char *name = path_basename(entry->path);
	struct step *step = &transfer->steps[index];

	if (!step->due || step->mode == 0 ||
	    (wanted != 0 && S_ISDIR(wanted) == S_ISDIR(step->mode)))
		return 0;

	_cleanup_close_ int dir_fd = host_open_parent(transfer->root_fd, entry->path);
	if (dir_fd < 0)
		return dir_fd;

	int r = check_unchanged(dir_fd, name, step);
	if (r >= 0 && unlinkat(dir_fd, name, S_ISDIR(step->mode) ? AT_REMOVEDIR : 0) < 0)
		r = negative_errno();
	step->mode = 0;
	return wanted == 0 && (r == -ENOTEMPTY || r == -EBUSY) ? 0 : r;
}

static int make_directory(int dir_fd, const char *name, const struct journal_version *version)
{
	_cleanup_close_ int fd = ensure_directory_at(
		dir_fd, name, version->exact ? 0700 : version->mode & ACCESSPERMS);

	if (fd < 0)
		return fd;
	return version->exact ? set_owner_and_mode(fd, version) : 0;
}

static int put_in_place(const struct transfer *transfer, size_t index)
{
	const struct journal_entry *entry = &transfer->journal->items[index];
	const struct journal_version *to = &entry->sides[transfer->to];
	const char *name = path_basename(entry->path);

	if (!transfer->steps[index].due || to->mode == 0)
		return 0;

	_cleanup_close_ int dir_fd = host_open_parent(transfer->root_fd, entry->path);
	int r = dir_fd < 0 ? dir_fd : check_unchanged(dir_fd, name, &transfer->steps[index]);
	if (r < 0 || S_ISDIR(to->mode))
		return r < 0 ? r : make_directory(dir_fd, name, to);

	_cleanup_free_ char *temporary = temporary_name(transfer, index);
	_cleanup_close_ int from_fd =
		temporary ? transfer_open_anchor(transfer, entry->path) : -ENOMEM;
	if (from_fd < 0)
		return from_fd;
	return renameat(from_fd, temporary, dir_fd, name) < 0 ? negative_errno() : 0;
}

static int flush_parent(const struct transfer *transfer, size_t index)
{
	if (!journal_is_small(transfer->journal))
		return 0;

	_cleanup_free_ char *parent = path_dirname(transfer->journal->items[index].path);
	if (!parent)
		return -ENOMEM;

	/* One that cannot be opened has gone, and is flushed with its own parent. */
	_cleanup_close_ int fd = open_beneath(transfer->root_fd, parent, O_RDONLY | O_DIRECTORY);
	return fd >= 0 && fsync(fd) < 0 && errno != EINVAL ? negative_errno() : 0;
}

static const struct pass {
	int (*take)(const struct transfer *transfer, size_t index);
	const char *verb;
	const char *activity;
	bool on_resume;
	bool backwards;
	bool then_flush;
} passes[] = {
	{ remove_temporary, "clean up after", "cleaning up", .on_resume = true },
	{ stage, "write", "writing files", .then_flush = true },
	{ clear_away, "remove", "removing files", .backwards = true },
	{ put_in_place, "write", "moving files into place", .then_flush = true },
	{ flush_parent, "flush", "flushing", .on_resume = false },
};

static int run_pass(const struct transfer *transfer, const struct pass *pass,
		    const struct reporter *reporter, struct sbx_error *err)
{
	const struct journal *journal = transfer->journal;
	int r = 0;

	for (size_t done = 0; done < journal->count; done++) {
		size_t index = pass->backwards ? journal->count - 1 - done : done;
		const char *path = journal->items[index].path;

		r = pass->take(transfer, index);
		if (r == -ESTALE)
			return error_set(
				err, -EEXIST,
				"the host changed '%s' meanwhile, or has it in another letter case",
				path);
		if (r < 0)
			return error_errno(err, r, "cannot %s '%s'", pass->verb, path);
		report_progress(reporter, pass->activity, done + 1, journal->count);
	}

	if (pass->then_flush && !journal_is_small(journal))
		r = flush_file_system(transfer->root_fd);
	return r < 0 ? error_errno(err, r, "cannot flush the base to its disk") : 0;
}

int transfer_run(struct transfer *transfer, const struct reporter *reporter, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(passes); i++)
		if (transfer->resume || !passes[i].on_resume)
			r = run_pass(transfer, &passes[i], reporter, err);
	return r;
}
