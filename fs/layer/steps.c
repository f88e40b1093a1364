/* The list of steps: ending one at a checkpoint, and joining two when that is dropped. */
#include <string.h>

#include "fs/layer/images.h"

static int add_step(struct steps *steps)
{
	if (array_grow(&steps->items, steps->count, sizeof(*steps->items)) < 0)
		return -ENOMEM;
	steps->items[steps->count++] = (struct step){ 0 };
	return 0;
}

int steps_init(struct steps *steps)
{
	steps->section.next_checkpoint = 1;
	return add_step(steps) < 0 ? -ENOMEM : add_step(steps);
}

static void step_clear(struct step *step)
{
	TABLE_FOREACH(struct image, image, &step->images)
		free(image);
	table_clear(&step->images);
	strv_clear(&step->programs);
	strv_clear(&step->left_out);
	free((char *)step->mark.label);
}

void steps_clear(struct steps *steps)
{
	for (size_t i = 0; i < steps->count; i++)
		step_clear(&steps->items[i]);
	free(steps->items);
	TABLE_FOREACH(struct content_use, use, &steps->contents)
		free(use);
	table_clear(&steps->contents);
	*steps = (struct steps){ 0 };
}

long steps_find(const struct steps *steps, uint64_t number)
{
	for (size_t i = steps->count - 1; i-- > 0;)
		if (steps->items[i].mark.number == number)
			return (long)i;
	return -ENOENT;
}

static int apply_mark(struct steps *steps, const struct mark_record *mark)
{
	if (mark->number == 0 && mark->kind == MARK_MANUAL) {
		steps->items[0].mark = *mark;
		steps->items[0].mark.label = NULL;
		return 0;
	}
	if (steps_find(steps, mark->number) >= 0)
		return -EBADMSG;

	char *label = *mark->label ? strdup(mark->label) : NULL;
	if ((*mark->label && !label) || add_step(steps) < 0) {
		free(label);
		return -ENOMEM;
	}

	struct step *ended = steps_open(steps) - 1;
	ended->mark = *mark;
	ended->mark.label = label;
	if (mark->kind != MARK_INSTANT && mark->number >= steps->section.next_checkpoint)
		steps->section.next_checkpoint = mark->number + 1;
	return 0;
}

static int drop_mark(struct steps *steps, uint64_t number)
{
	long position = steps_find(steps, number);
	if (position <= 0)
		return -EBADMSG;

	struct step *step = &steps->items[position], *next = step + 1;
	STRV_FOREACH(program, &step->programs)
		if (strv_add_unique(&next->programs, program) < 0)
			return -ENOMEM;
	next->has_delivery |= step->has_delivery;
	if (images_merge(steps, step, next) < 0)
		return -ENOMEM;

	while (next < steps_open(steps) && next->mark.kind == MARK_INSTANT)
		next++;
	next->mark.files += step->mark.files;

	step_clear(step);
	steps->count--;
	memmove(step, step + 1, (steps->count - (size_t)position) * sizeof(*step));
	return 0;
}

/* Takes a content file out of every checkpoint that has it, and notes the path in those. */
static int leave_out(struct steps *steps, const struct left_out_record *file)
{
	const struct record key = { RECORD_INODE, .inode.id = file->inode };
	bool has_it = false;

	for (size_t i = steps->count - 1; i > 0; i--) {
		const struct image *image = step_image(&steps->items[i], &key);
		int r = 0;

		if (image)
			has_it = image->content && image->content == file->content;
		if (image && has_it) {
			struct xattrs xattrs;
			struct record record = image_decode(image, &xattrs);

			record.inode.content = 0;
			record.inode.flags |= INODE_LEFT_OUT;
			r = image_put(steps, &steps->items[i], &record, &xattrs);
		}
		if (r == 0 && has_it)
			r = strv_add_unique(&steps->items[i - 1].left_out, file->path);
		if (r < 0)
			return r;
	}
	return 0;
}

/* In SECTION_PAST, extended attributes belong to the image of their inode. */
static int add_xattrs(struct steps *steps, const struct xattrs_record *xattrs)
{
	const struct record key = { RECORD_INODE, .inode.id = xattrs->inode };
	const struct image *image = step_image(steps_open(steps), &key);
	if (!image)
		return -EBADMSG;

	struct record record = image_decode(image, NULL);
	return image_put(steps, steps_open(steps), &record, &xattrs->set);
}

int steps_apply(struct steps *steps, const struct record *record)
{
	bool is_past = steps->section.section == SECTION_PAST;

	switch (record->type) {
	case RECORD_SECTION:
		steps->section = record->section;
		return 0;
	case RECORD_MARK:
		return apply_mark(steps, &record->mark);
	case RECORD_NO_MARK:
		return drop_mark(steps, record->mark.number);
	case RECORD_PROGRAM:
		return strv_add_unique(&steps_open(steps)->programs, record->program);
	case RECORD_LEFT_OUT:
		return is_past ? strv_add(&steps_open(steps)[-1].left_out, record->left_out.path)
			       : leave_out(steps, &record->left_out);
	case RECORD_DELIVERED_OVER:
	case RECORD_DELIVERED:
		steps_open(steps)->has_delivery = true;
		return steps_keep(steps, record, NULL);
	case RECORD_XATTRS:
		return is_past ? add_xattrs(steps, &record->xattrs) : -EBADMSG;
	case RECORD_INODE:
	case RECORD_NO_INODE:
	case RECORD_NAME:
	case RECORD_ORIGINAL:
	case RECORD_NO_ORIGINAL:
		return is_past ? steps_keep(steps, record, NULL) : -EBADMSG;
	default:
		return -EBADMSG;
	}
}
