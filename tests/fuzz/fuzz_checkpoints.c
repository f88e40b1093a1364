/* Any records as a history: no content file is let go while a checkpoint or the present has it. */
#include "tests/fuzz/fuzz.h"

#include "common/cleanup.h"
#include "fs/layer/index.h"

static uint32_t count_originals(const struct hash_table *table, uint64_t content)
{
	uint32_t count = 0;

	TABLE_FOREACH(struct original, original, table)
		count += original->record.content == content;
	return count;
}

static uint32_t count_live(const struct index *index, uint64_t content)
{
	uint32_t count = count_originals(&index->originals, content) +
			 count_originals(&index->seen, content);

	TABLE_FOREACH(struct inode, inode, &index->inodes)
		count += inode->record.content == content;
	return count;
}

static uint32_t count_kept(const struct steps *steps, uint64_t content)
{
	uint32_t count = 0;

	for (size_t i = 0; i < steps->count; i++)
		TABLE_FOREACH(struct image, image, &steps->items[i].images)
			count += image->content == content;
	return count;
}

static void check_contents(const struct index *index)
{
	uint64_t kept_bytes = 0;

	TABLE_FOREACH(struct content_use, use, &index->steps.contents) {
		fuzz_check(use->live || use->kept);
		fuzz_check(use->live == count_live(index, use->content));
		fuzz_check(use->kept == count_kept(&index->steps, use->content));
		kept_bytes += use->live ? 0 : use->usage;
	}
	fuzz_check(kept_bytes == index->steps.kept_bytes);
	TABLE_FOREACH(struct inode, inode, &index->inodes)
		fuzz_check(!inode->record.content ||
			   steps_content(&index->steps, inode->record.content));
}

/* Every checkpoint can be found, and the way back to the first covers every image. */
static void check_steps(const struct steps *steps)
{
	_cleanup_(past_clear) struct past past = { 0 };
	size_t image_count = 0;

	fuzz_check(past_gather(steps, 0, &past) == 0);
	for (size_t i = 0; i < steps->count; i++) {
		const struct step *step = &steps->items[i];

		fuzz_check(step == steps_open(steps) ||
			   steps_find(steps, step->mark.number) == (long)i);
		TABLE_FOREACH(struct image, image, &step->images) {
			const struct record record = image_decode(image, NULL);

			fuzz_check(step_image(step, &record) == image);
			fuzz_check(past_find(&past, &record));
			fuzz_check(!image->content || steps_content(steps, image->content));
			image_count++;
		}
	}
	fuzz_check(image_count == steps->image_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(index_clear) struct index index = { 0 };

	fuzz_check(index_init(&index) == 0);
	index_apply_all(&index, (const char *)data, size);
	index_free_unnamed(&index);
	check_contents(&index);
	check_steps(&index.steps);
	return 0;
}
