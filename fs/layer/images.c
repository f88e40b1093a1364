/* The images of steps, and the content files that they keep alive. */
#include "fs/layer/images.h"

#include <string.h>

#include "common/text.h"
#include "fs/layer/index.h"

struct content_use *steps_content(const struct steps *steps, uint64_t content)
{
	return table_find(&steps->contents, hash_number(content), NULL);
}

static uint64_t kept_usage(const struct content_use *use)
{
	return use->live ? 0 : use->usage;
}

/* Adds @live and @kept, each from -1 to 1, to the counts. Only adding can fail. */
static int count_use(struct steps *steps, uint64_t content, int live, int kept, uint64_t usage)
{
	if (!content)
		return 0;

	struct content_use *use = steps_content(steps, content);
	if (!use) {
		use = calloc(1, sizeof(*use));
		if (!use || table_add(&steps->contents, &use->link, hash_number(content)) < 0) {
			free(use);
			return -ENOMEM;
		}
		use->content = content;
	}

	steps->kept_bytes -= kept_usage(use);
	use->live += (uint32_t)live;
	use->kept += (uint32_t)kept;
	use->usage = !use->kept ? 0 : usage > use->usage ? usage : use->usage;
	steps->kept_bytes += kept_usage(use);
	if (use->live || use->kept)
		return 0;

	table_remove(&steps->contents, &use->link);
	free(use);
	if (steps->release)
		steps->release(steps->release_data, content);
	return 0;
}

int steps_use_content(struct steps *steps, uint64_t content, uint64_t old)
{
	if (content == old)
		return 0;

	int r = count_use(steps, content, 1, 0, 0);
	return r < 0 ? r : count_use(steps, old, -1, 0, 0);
}

/* Records with the same key describe the same inode, name, original or side of a delivery. */
struct record_key {
	enum record_type type;
	uint64_t id;
	const char *text;
};

static struct record_key key_of(const struct record *record)
{
	switch (record->type) {
	case RECORD_INODE:
	case RECORD_NO_INODE:
		return (struct record_key){ RECORD_INODE, record->inode.id, "" };
	case RECORD_NAME:
		return (struct record_key){ RECORD_NAME, record->name.directory,
					    record->name.name };
	case RECORD_NO_ORIGINAL:
		return (struct record_key){ RECORD_ORIGINAL, 0, record->original.path };
	default:
		return (struct record_key){ record->type, 0, record->original.path };
	}
}

static uint64_t record_key_hash(const struct record *record)
{
	struct record_key key = key_of(record);

	return hash_seeded(key.id << 5 | key.type, key.text, strlen(key.text));
}

static bool record_same_key(const struct record *a, const struct record *b)
{
	struct record_key left = key_of(a), right = key_of(b);

	return left.type == right.type && left.id == right.id && streq(left.text, right.text);
}

struct record image_decode(const struct image *image, struct xattrs *ret_xattrs)
{
	const char *at = image->bytes, *end = at + image->size;
	struct record record = { 0 }, more = { 0 };

	record_decode(&at, end, &record);
	if (ret_xattrs)
		*ret_xattrs = at < end && record_decode(&at, end, &more) == 0
				      ? more.xattrs.set
				      : (struct xattrs){ 0 };
	return record;
}

struct image *step_image(const struct step *step, const struct record *key)
{
	uint64_t hash = record_key_hash(key);
	struct image *image = NULL;

	while ((image = table_find(&step->images, hash, image))) {
		struct record record = image_decode(image, NULL);

		if (record_same_key(&record, key))
			break;
	}
	return image;
}

static void image_drop(struct steps *steps, struct step *step, struct image *image)
{
	table_remove(&step->images, &image->link);
	steps->image_count--;
	count_use(steps, image->content, 0, -1, 0);
	free(image);
}

static uint64_t content_of(const struct record *record)
{
	switch (record->type) {
	case RECORD_INODE:
		return record->inode.content;
	case RECORD_ORIGINAL:
	case RECORD_DELIVERED_OVER:
	case RECORD_DELIVERED:
		return record->original.content;
	default:
		return 0;
	}
}

/* Towards the disk limit. Originals, and the copies made for renames, never count. */
static uint64_t usage_of(const struct record *record)
{
	if (record->type != RECORD_INODE || (record->inode.flags & INODE_UNCHARGED))
		return 0;
	return content_usage(record->inode.size);
}

int image_put(struct steps *steps, struct step *step, const struct record *record,
	      const struct xattrs *xattrs)
{
	_cleanup_buffer_ struct buffer bytes = { 0 };
	struct image *old = step_image(step, record);

	record_encode(record, &bytes);
	if (xattrs && xattrs->data)
		record_encode(
			&(struct record){ RECORD_XATTRS, .xattrs = { record->inode.id, *xattrs } },
			&bytes);

	struct image *image = bytes.failed ? NULL : malloc(sizeof(*image) + bytes.size);
	if (!image)
		return -ENOMEM;
	*image = (struct image){ .size = bytes.size };
	memcpy(image->bytes, bytes.data, bytes.size);
	if (table_add(&step->images, &image->link, record_key_hash(record)) < 0) {
		free(image);
		return -ENOMEM;
	}
	steps->image_count++;

	uint64_t content = content_of(record);
	if (count_use(steps, content, 0, 1, usage_of(record)) < 0)
		return -ENOMEM;
	image->content = content;
	if (content && record->type >= RECORD_DELIVERED_OVER)
		steps_content(steps, content)->delivered = true;
	if (old)
		image_drop(steps, step, old);
	return 0;
}

int steps_keep(struct steps *steps, const struct record *record, const struct xattrs *xattrs)
{
	struct step *open = steps_open(steps);

	if (steps->section.section == SECTION_PRESENT ||
	    (record->type != RECORD_DELIVERED && step_image(open, record)))
		return 0;
	return image_put(steps, open, record, xattrs);
}

void steps_forget_absent(struct steps *steps, const struct record *key)
{
	struct image *image = step_image(steps_open(steps), key);
	if (!image)
		return;

	struct record record = image_decode(image, NULL);
	if (record.type == RECORD_NO_INODE || (record.type == RECORD_NAME && !record.name.inode))
		image_drop(steps, steps_open(steps), image);
}

int images_merge(struct steps *steps, struct step *earlier, struct step *later)
{
	/* Move the smaller set, so that a large step costs nothing to merge with small ones. */
	bool moves_earlier = earlier->images.count <= later->images.count;
	struct step *from = moves_earlier ? earlier : later, *to = moves_earlier ? later : earlier;

	TABLE_FOREACH(struct image, image, &from->images) {
		struct record record = image_decode(image, NULL);
		struct image *other = step_image(to, &record);

		if (other && moves_earlier == (record.type == RECORD_DELIVERED)) {
			image_drop(steps, from, image);
			continue;
		}
		if (other)
			image_drop(steps, to, other);
		table_remove(&from->images, &image->link);
		if (table_add(&to->images, &image->link, image->link.hash) < 0) {
			free(image);
			return -ENOMEM;
		}
	}
	table_clear(&from->images);

	struct hash_table merged = to->images;
	earlier->images = (struct hash_table){ 0 };
	later->images = merged;
	return 0;
}

static struct past_item *find_item(const struct past *past, const struct record *key)
{
	uint64_t hash = record_key_hash(key);
	struct past_item *item = NULL;

	while ((item = table_find(&past->table, hash, item)))
		if (record_same_key(&item->record, key))
			break;
	return item;
}

const struct record *past_find(const struct past *past, const struct record *key)
{
	const struct past_item *item = find_item(past, key);

	return item ? &item->record : NULL;
}

static int past_add(struct past *past, const struct image *image)
{
	struct xattrs xattrs;
	struct record record = image_decode(image, &xattrs);

	struct past_item *item = find_item(past, &record);
	if (item && record.type == RECORD_DELIVERED)
		item->record = record;
	if (item)
		return 0;

	item = malloc(sizeof(*item));
	if (!item || table_add(&past->table, &item->link, image->link.hash) < 0) {
		free(item);
		return -ENOMEM;
	}
	item->record = record;
	item->xattrs = xattrs;
	return 0;
}

int past_gather(const struct steps *steps, size_t position, struct past *out)
{
	for (size_t i = position + 1; i < steps->count; i++)
		TABLE_FOREACH(struct image, image, &steps->items[i].images)
			if (past_add(out, image) < 0)
				return -ENOMEM;
	return 0;
}

void past_clear(struct past *past)
{
	TABLE_FOREACH(struct past_item, item, &past->table)
		free(item);
	table_clear(&past->table);
}
