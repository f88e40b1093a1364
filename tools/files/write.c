/*
 * Writing files. A file is touched only once all of it has come, so an upload that breaks off
 * leaves the old one. It is then written in place, as a command would, and keeps its mode and its
 * links.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/file.h"
#include "common/text.h"
#include "tools/files/files.h"

enum {
	MAX_HELD_BYTES = 4 << 20,
	NAMES_BYTES = 64 << 10,
};

struct incoming {
	char *path;
	int spool;	    /* a file without a name for what did not fit in memory, or -1 */
	struct buffer held; /* follows that */
};

static void incoming_clear(struct incoming *file)
{
	free(TAKE_PTR(file->path));
	closep(&file->spool);
	buffer_clear(&file->held);
}

static int spill(struct incoming *file)
{
	if (file->spool < 0) {
		_cleanup_free_ char *name =
			text_format("%s/.sbx-XXXXXX", getenv("TMPDIR") ?: "/tmp");

		if (!name || (file->spool = mkstemp(name)) < 0 || unlink(name) < 0)
			return negative_errno();
	}

	int r = write_all(file->spool, file->held.data, file->held.size);
	buffer_truncate(&file->held, 0);
	return r;
}

/* Replaces all that the file had. */
static int set_metadata(const char *given, char *const *metadata)
{
	_cleanup_free_ char *path = realpath(given, NULL);
	char names[NAMES_BYTES];

	if (!path)
		return negative_errno();

	ssize_t size = attributes_list(path, names, sizeof(names));
	for (const char *name = names; name - names < size; name += strlen(name) + 1)
		if (text_after(name, METADATA_PREFIX) && attribute_remove(path, name) < 0)
			return negative_errno();

	for (; *metadata; metadata += 2) {
		_cleanup_free_ char *name = text_format(METADATA_PREFIX "%s", metadata[0]);

		if (!name || attribute_set(path, name, metadata[1]) < 0)
			return negative_errno();
	}
	return 0;
}

/* Running out of space later would leave neither the old content nor the new. */
static bool fits_in_place(const char *path, uint64_t size)
{
	struct statvfs space;
	struct rlimit limit;
	struct stat old;

	if (stat(path, &old) < 0 || !S_ISREG(old.st_mode))
		return true;
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
		return false;
	return statvfs(path, &space) < 0 || space.f_blocks == 0 || space.f_flag & ST_RDONLY ||
	       size <= (uint64_t)space.f_bfree * space.f_frsize + (uint64_t)old.st_size;
}

static int write_content(const struct incoming *file, struct sbx_error *err)
{
	off_t spooled = file->spool < 0 ? 0 : lseek(file->spool, 0, SEEK_END);

	if (!fits_in_place(file->path, (uint64_t)spooled + file->held.size))
		return error_set(err, -ENOSPC,
				 "there is no room for the new '%s', so the old one stays",
				 file->path);

	_cleanup_close_ int fd = open(
		file->path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, negative_errno(), "cannot write '%s'", file->path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, -EINVAL, "'%s' is not a regular file", file->path);

	int r = spooled > 0 ? copy_contents(file->spool, fd) : 0;
	if (r >= 0)
		r = pwrite_all(fd, file->held.data, file->held.size, (uint64_t)spooled);
	if (close(take_fd(&fd)) < 0 && r >= 0)
		r = negative_errno();
	/* --disk also caps the size of each file. */
	return r < 0 ? error_errno(err, r == -EFBIG ? -ENOSPC : r, "cannot write '%s'", file->path)
		     : 0;
}

static int finish(const struct incoming *file, char *const *metadata, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer line = { 0 };

	int r = make_parents(file->path, err);
	if (r >= 0)
		r = write_content(file, err);
	if (r < 0)
		return r;
	r = set_metadata(file->path, metadata);
	if (r < 0)
		return error_errno(err, r, "wrote '%s', but cannot set its metadata", file->path);

	buffer_append_string(&line, "{\"type\":\"file\",");
	append_identity(&line, file->path);
	buffer_append_string(&line, "}\n");
	return print(&line, err);
}

/* The piece's bytes have been appended to what is held. */
static int take_piece(struct incoming *file, enum files_piece_type type, char *const *metadata,
		      struct sbx_error *err)
{
	int r = 0;

	if (type == FILES_PATH) {
		if (text_ends_with(file->held.data, "/"))
			return error_set(err, -EISDIR, "'%s' names a directory", file->held.data);
		free(file->path);
		file->path = absolute_path(file->held.data);
		buffer_truncate(&file->held, 0);
	}
	if (!file->path)
		return error_oom(err);

	if (type == FILES_END) {
		r = finish(file, metadata, err);
		incoming_clear(file);
	} else if (file->held.size > MAX_HELD_BYTES && (r = spill(file)) < 0) {
		r = error_errno(err, r == -EFBIG ? -ENOSPC : r, "cannot receive '%s'", file->path);
	}
	return r;
}

int write_files(char *const *metadata, struct sbx_error *err)
{
	_cleanup_(incoming_clear) struct incoming file = { .spool = -1 };
	struct buffer *held = &file.held;
	struct files_piece piece;
	int r = 0;

	signal(SIGXFSZ, SIG_IGN);
	while (r >= 0 && read_full(STDIN_FILENO, &piece, sizeof(piece)) == sizeof(piece)) {
		if (buffer_reserve(held, piece.size) < 0)
			return error_oom(err);
		if (read_full(STDIN_FILENO, held->data + held->size, piece.size) != piece.size)
			break;
		held->size += piece.size;
		held->data[held->size] = '\0';
		r = take_piece(&file, piece.type, metadata, err);
	}
	return r >= 0 && file.path ? error_set(err, -EINVAL, "'%s' was cut short", file.path) : r;
}
