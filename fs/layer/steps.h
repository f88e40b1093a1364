/*
 * The history that a log describes, in memory. A *step* runs from one checkpoint to the next, and
 * has an *image* of each inode, name and original as it was when the step first touched it. So a
 * checkpoint costs nothing to take, and going back to one means applying the images of the steps
 * after it. The index feeds this as it applies records. Nothing here touches a disk.
 */
#pragma once

#include "common/strv.h"
#include "fs/layer/record.h"
#include "fs/layer/table.h"

/* One encoded record; for an inode, its extended attributes may follow. */
struct image {
	struct table_link link;
	uint64_t content;
	size_t size;
	char bytes[];
};

struct step {
	struct mark_record mark; /* the checkpoint that ends it; it owns the label */
	struct hash_table images;
	bool has_delivery;
	struct strv programs;
	struct strv left_out; /* paths that the checkpoint lacks */
};

/* Who refers to one content file. */
struct content_use {
	struct table_link link;
	uint64_t content;
	uint64_t usage; /* what it counts as once only images have it */
	uint32_t live;	/* inodes and originals */
	uint32_t kept;	/* images */
	bool delivered; /* an image of a delivery has had it */
};

struct steps {
	/* The first is empty, and ends at checkpoint 0. The last is open, and has no mark yet. */
	struct step *items;
	size_t count;
	struct section_record section;
	size_t image_count;
	bool incomplete; /* memory ran out for an image, so only the log has the history */
	struct hash_table contents;
	uint64_t kept_bytes; /* the usage of the content that only images have */

	/* Called for each content file that nothing refers to any more. May be NULL. */
	void (*release)(void *data, uint64_t content);
	void *release_data;
};

int steps_init(struct steps *steps);
void steps_clear(struct steps *steps);

static inline struct step *steps_open(const struct steps *steps)
{
	return &steps->items[steps->count - 1];
}

/* The position of the step that ends at checkpoint @number, or -ENOENT. */
long steps_find(const struct steps *steps, uint64_t number);

/* Counts that an inode or original now has @content instead of @old. Either may be 0. */
int steps_use_content(struct steps *steps, uint64_t content, uint64_t old);
struct content_use *steps_content(const struct steps *steps, uint64_t content);

/* @ret_xattrs may be NULL. Its data is NULL if the image has none. */
struct record image_decode(const struct image *image, struct xattrs *ret_xattrs);
/* The image of the inode, name, original or side of a delivery that @key describes, or NULL. */
struct image *step_image(const struct step *step, const struct record *key);

/* Gives the open step this image, unless it has one with that key. @xattrs may be NULL. */
int steps_keep(struct steps *steps, const struct record *record, const struct xattrs *xattrs);
/* For an inode or name that is gone: forgets its image if that says that it was absent. */
void steps_forget_absent(struct steps *steps, const struct record *key);
/* Applies a record about the history, or any record of SECTION_PAST. */
int steps_apply(struct steps *steps, const struct record *record);

/* What the steps after a checkpoint touched: one image for each key. Starts zeroed. */
struct past {
	struct hash_table table; /* of struct past_item */
};

struct past_item {
	struct table_link link;
	struct record record; /* points into an image, so it lasts until the next commit */
	struct xattrs xattrs;
};

/* Fills @out from the steps after the one at @position. */
int past_gather(const struct steps *steps, size_t position, struct past *out);
const struct record *past_find(const struct past *past, const struct record *key);
void past_clear(struct past *past);
