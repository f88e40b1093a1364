/*
 * A directory with copies of files, for a journal or for an edit of the workspace.
 *
 * Making, flushing and removing a file cost far more than writing a few kilobytes. So small copies
 * share one file, the pack. A large one has a file of its own, which may be a reflink.
 */
#pragma once

#include "fs/change/content.h"

/* Above 0, the name of the copy's own file. Below 0, minus the offset of its bytes in the pack. */
typedef int64_t copy_number;

struct copies {
	int dir_fd;  /* borrowed */
	int pack_fd; /* -1 if there is no pack */
	/* Of what has been stored through this struct. */
	uint64_t pack_size;
	uint32_t file_count;
};

/* To store copies in the directory @fd, which has none yet. */
/* clang-format off */
#define COPIES_IN(fd) { .dir_fd = (fd), .pack_fd = -1 }
/* clang-format on */

void copies_clear(struct copies *copies);

#define _cleanup_copies_ _cleanup_(copies_clear)

/* These return 0 or a negative errno. */

/* To read the copies that the directory @dir_fd has. It may be negative if there are none. */
int copies_load(int dir_fd, struct copies *ret);

/* *@ret is 0 if @content is no file, and so has no bytes. */
int copies_store(struct copies *copies, const struct content *content, copy_number *ret);
/* Returns when the stored bytes are on the disk. The caller flushes the directory. */
int copies_flush(const struct copies *copies);

/* Fills the fresh @out with @mode and, for a file, the bytes of @copy. -EBADMSG for damage. */
int copies_open(const struct copies *copies, mode_t mode, copy_number copy, struct content *out);
/* As content_same(), for that and @content. */
int copies_match(const struct copies *copies, mode_t mode, copy_number copy,
		 const struct content *content);

/* Whether @count files are flushed one by one. Past a few dozen, the whole disk is quicker. */
static inline bool is_few_to_flush(size_t count)
{
	return count <= 32;
}
