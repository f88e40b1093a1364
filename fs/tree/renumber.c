/*
 * Keeping inode numbers unique. A copied-up file keeps the base file's number, which is safe while
 * that file exists and is covered. If it shows again (after a restore or an apply) or the host
 * reuses the number, diff(1) and cp(1) would take two files for one, so the copy gets a new number.
 */
#include "common/numbers.h"
#include "fs/tree/internal.h"

/* 0 unless the base has a file at the path of @original, and that file is covered. */
static uint64_t covered_number(struct tree *tree, const struct original_record *original)
{
	struct stat status;

	if (!original || !(original->flags & ORIGINAL_COVERED) ||
	    tree_base_stat(tree, original->path, &status) < 0)
		return 0;
	return status.st_ino;
}

static int list_covered_directories(struct tree *tree, struct numbers *out)
{
	TABLE_FOREACH(struct original, original, &tree->upper->index.originals)
		if (S_ISDIR(original->record.mode) &&
		    numbers_add(out, covered_number(tree, &original->record)) < 0)
			return -ENOMEM;
	numbers_sort(out);
	return 0;
}

/* @directories is filled when it is first needed. Returns 1 if the number may stay. */
static int number_is_unique(struct tree *tree, const struct inode *inode,
			    struct numbers *directories)
{
	const struct inode_record *record = &inode->record;

	/* A borrowed or inherited inode shows the base's number, whatever its record says. */
	if (!inode->names || record->ino >= BASE_INO_LIMIT ||
	    (record->flags & (INODE_BORROWED | INODE_INHERITED)))
		return 1;
	if (!S_ISDIR(record->mode))
		return covered_number(tree, original_at(tree, record->base_path)) == record->ino;

	/* A renamed directory may no longer know where it came from, so any covered one will do. */
	int r = directories->count == 0 ? list_covered_directories(tree, directories) : 0;
	return r < 0 ? r : numbers_contain(directories, record->ino);
}

void tree_renumber(struct tree *tree)
{
	_cleanup_(numbers_clear) struct numbers directories = { 0 };

	TABLE_FOREACH(struct inode, inode, &tree->upper->index.inodes) {
		if (number_is_unique(tree, inode, &directories) > 0)
			continue;

		struct inode_record record = inode->record;
		record.ino = BASE_INO_LIMIT + record.id;
		upper_put_inode(tree->upper, &record);
	}
	/* Ignore a failure: a full disk must not keep out the command that would make room. */
	upper_commit(tree->upper);
	tree_end_operation(tree);
}
