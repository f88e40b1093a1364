/*
 * A file that came from the base keeps the base's inode number. That is sound while the base's file
 * holds the number and is out of sight. Once it shows again, after a restore or an apply, or the
 * host has freed the number for another, diff(1) and cp(1) would take two files for one.
 */
#include "common/numbers.h"
#include "fs/tree/internal.h"

/* 0 unless the base has a file at the path of @original, and that file is covered. */
static uint64_t covered_number(struct tree *tree, const struct original_record *original)
{
	struct stat status;

	if (!original || !(original->flags & ORIGINAL_COVERED) ||
	    source_stat(tree, original->path, &status) < 0)
		return 0;
	return status.st_ino;
}

static int list_covered_directories(struct tree *tree, struct numbers *out)
{
	TABLE_FOREACH(struct original, original, &tree->upper->index.originals)
		if (S_ISDIR(original->is.mode) &&
		    numbers_add(out, covered_number(tree, &original->is)) < 0)
			return -ENOMEM;
	numbers_sort(out);
	return 0;
}

/* @directories is filled when it is first needed. Returns 1 if the number may stay. */
static int is_sound(struct tree *tree, const struct inode *inode, struct numbers *directories)
{
	const struct inode_record *is = &inode->is;

	/* What follows the base shows the base's present number, whatever its record says. */
	if (!inode->names || is->ino >= BASE_INO_LIMIT ||
	    (is->flags & (INODE_BORROWED | INODE_INHERITED)))
		return 1;
	if (!S_ISDIR(is->mode))
		return covered_number(tree, original_at(tree, is->source)) == is->ino;

	/* A renamed directory may no longer know where it came from, so any covered one will do. */
	int r = directories->count == 0 ? list_covered_directories(tree, directories) : 0;
	return r < 0 ? r : numbers_contain(directories, is->ino);
}

void tree_renumber(struct tree *tree)
{
	_cleanup_(numbers_clear) struct numbers directories = { 0 };

	TABLE_FOREACH(struct inode, inode, &tree->upper->index.inodes) {
		if (is_sound(tree, inode, &directories) > 0)
			continue;

		struct inode_record record = inode->is;
		record.ino = BASE_INO_LIMIT + record.id;
		upper_put_inode(tree->upper, &record);
	}
	/* A full disk must not keep out the command that would make room. */
	upper_commit(tree->upper);
	tree_rest(tree);
}
